#include "apps/server/pgwire/wire.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "types/text/json.h"

namespace lakekey::serve {
namespace {

constexpr std::size_t kBufferBytes = 1 << 16;

[[noreturn]] void ThrowMalformed() { throw PgError(PgError::kProtocol, "a message is malformed"); }

}  // namespace

std::string_view MessageReader::Bytes(std::int64_t count) {
  if (count < 0 || count > std::ssize(rest_)) ThrowMalformed();
  return std::exchange(rest_, rest_.substr(count)).substr(0, count);
}

std::string MessageReader::Text() {
  std::string text(Bytes(static_cast<std::int64_t>(rest_.find('\0'))));
  Bytes(1);
  return text;
}

std::optional<std::string_view> MessageReader::Value() {
  const auto length = Int<std::int32_t>();
  return length == -1 ? std::nullopt : std::optional(Bytes(length));
}

void MessageReader::RequireEnd() const {
  if (!rest_.empty()) ThrowMalformed();
}

Message& Message::Int16(std::int16_t value) {
  AppendInteger(body, value);
  return *this;
}

Message& Message::Int32(std::int32_t value) {
  AppendInteger(body, value);
  return *this;
}

Message& Message::Text(std::string_view text) {
  std::ranges::replace_copy(text, std::back_inserter(body), '\0', '?');
  body += '\0';
  return *this;
}

Message ErrorMessage(std::string_view severity, const PgError& failure, std::string_view sql) {
  std::string position;
  if (failure.offset() && !sql.empty()) {
    const auto starts_character = [](char c) { return (c & 0xc0) != 0x80; };
    position = std::to_string(
        1 + std::ranges::count_if(sql.substr(0, *failure.offset()), starts_character));
  }
  // Drivers know that error by the routine of Postgres's that raises it.
  const bool is_stale = std::string_view(failure.what()) == kStalePlan;
  Message message{severity == "ERROR" || severity == "FATAL" ? 'E' : 'N'};
  for (const auto& [field, text] : {std::pair{'S', severity},
                                    {'V', severity},
                                    {'C', failure.code()},
                                    {'M', failure.what()},
                                    {'H', failure.hint()},
                                    {'P', position},
                                    {'R', is_stale ? "RevalidateCachedQuery" : ""}}) {
    if (text.empty()) continue;
    message.body += field;
    message.Text(text.substr(0, types::ValidUtf8Prefix(text)));
  }
  return message.Text("");
}

void RequireText(std::string_view text) {
  if (types::ValidUtf8Prefix(text) < text.size() || text.find('\0') != std::string_view::npos) {
    throw PgError("22021", "the text is not UTF-8, or holds a NUL character",
                  "set the client's encoding to UTF8");
  }
}

std::string Channel::Take(std::size_t count) {
  while (incoming_.size() - used_ < count) {
    incoming_.erase(0, std::exchange(used_, 0));
    std::array<char, kBufferBytes> bytes;
    incoming_.append(bytes.data(), Read(bytes.data(), bytes.size()));
    ++reads_;
  }
  return incoming_.substr(std::exchange(used_, used_ + count), count);
}

std::string Channel::ReceiveBody(std::size_t max_bytes) {
  const auto length = MessageReader(Take(4)).Int<std::uint32_t>();
  if (length < 4) throw PgError(PgError::kProtocol, "a message has an impossible length");
  if (length - 4 > max_bytes) {
    throw PgError(PgError::kLimit,
                  Str("a message has {} bytes, and may have {}", Grouped(length),
                      Grouped(static_cast<std::int64_t>(max_bytes))),
                  "put long lists of values in a table of the lake, and join to it");
  }
  return Take(length - 4);
}

Message Channel::Receive(std::size_t max_bytes) {
  const char type = Take(1)[0];
  return {type, ReceiveBody(max_bytes)};
}

void Channel::Send(const Message& message) {
  outgoing_ += message.type;
  AppendInteger(outgoing_, static_cast<std::uint32_t>(message.body.size() + 4));
  outgoing_ += message.body;
  if (outgoing_.size() >= kBufferBytes) Flush();
}

void Channel::SendFramed(std::string_view messages) {
  if (outgoing_.size() + messages.size() < kBufferBytes) {
    outgoing_ += messages;
    return;
  }
  Flush();
  Write(messages);
}

void Channel::Flush() {
  if (!outgoing_.empty()) Write(outgoing_);
  outgoing_.clear();
}

}  // namespace lakekey::serve
