#include "apply/cdc/message_lines.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/error.h"
#include "format/text/malformed_records.h"
#include "format/text/plain_text.h"
#include "io/kafka.h"
#include "storage/spill_file.h"

namespace lakekey::apply {

struct MessageLines::State {
  // From `line` on, the lines are messages with consecutive offsets.
  struct OffsetRange {
    std::int64_t line = 0;
    std::int32_t partition = 0;
    std::int64_t offset = 0;
  };
  // A message that its line does not show exactly, as it lies in `originals`.
  struct Original {
    std::int64_t line = 0;
    std::int64_t begin = 0;
    std::size_t size = 0;
  };

  explicit State(const Context& context) : lines(context), originals(context) {}

  void Flush() {
    lines.Append(std::exchange(line_block, {}));
    originals.Append(std::exchange(original_block, {}));
  }

  std::string PlaceOf(std::int64_t line) const {
    const OffsetRange& range =
        *std::prev(std::ranges::upper_bound(ranges, line, {}, &OffsetRange::line));
    return Str("partition {}, offset {}", range.partition, range.offset + line - range.line);
  }

  std::optional<std::string> OriginalOf(std::int64_t line) const {
    const auto found = std::ranges::lower_bound(changed, line, {}, &Original::line);
    if (found == changed.end() || found->line != line) return std::nullopt;
    std::string bytes(found->size, '\0');
    originals.ReadAt(found->begin, bytes.size(), bytes.data());
    return bytes;
  }

  storage::SpillFile lines;
  storage::SpillFile originals;
  std::string line_block;
  std::string original_block;
  std::int64_t count = 0;
  std::vector<OffsetRange> ranges;
  std::vector<Original> changed;
};

MessageLines::MessageLines(const Context& context, const io::MessageDecoder& decoder,
                           const std::string& url, bool skips_malformed)
    : state_(std::make_shared<State>(context)),
      url_(url),
      skips_malformed_(skips_malformed),
      rows_(decoder, url, skips_malformed) {}

bool MessageLines::empty() const { return state_->count == 0 && rows_.undecodable().empty(); }

void MessageLines::Add(const io::KafkaMessage& message) {
  constexpr std::size_t kFlushBytes = 1 << 20;
  const std::string_view value = rows_.ToJson(message);
  if (value.empty()) return;
  State& state = *state_;
  const std::int64_t line = ++state.count;
  if (state.ranges.empty() || state.ranges.back().partition != message.partition ||
      state.ranges.back().offset + line - state.ranges.back().line != message.offset) {
    state.ranges.push_back({line, message.partition, message.offset});
  }
  if (skips_malformed_ && (!value.starts_with('{') || !value.ends_with('}') ||
                           format::FindLineBreak(value) < value.size())) {
    state.changed.push_back(
        {line, state.originals.size() + std::ssize(state.original_block), value.size()});
    state.original_block += value;
  }
  io::AppendAsLine(skips_malformed_ ? format::NeverBlank(value) : value, state.line_block);
  if (state.line_block.size() >= kFlushBytes) state.Flush();
}

format::NamedInput MessageLines::AsInput() {
  state_->Flush();
  return {
      .name = url_,
      .open = [file = std::shared_ptr<storage::InputFile>(state_, &state_->lines)] { return file; },
      .is_one_per_line = true,
      .skips_malformed = skips_malformed_,
      .place_of = std::bind_front(&State::PlaceOf, state_),
      .original_of = std::bind_front(&State::OriginalOf, state_),
      .malformed = rows_.undecodable(),
      .declared = rows_.columns()};
}

}  // namespace lakekey::apply
