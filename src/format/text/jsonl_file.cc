#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "format/text/byte_masks.h"
#include "format/text/json_shapes.h"
#include "format/text/json_splitter.h"
#include "format/text/name_index.h"
#include "format/text/text_file.h"
#include "types/text/json.h"
#include "types/text/strings.h"

namespace lakekey::format {
namespace {

// Keys that few rows have still take room in every row of a batch.
constexpr std::size_t kMaxBatchCells = 1 << 19;

struct LineReader {
  JsonShapes shapes;
  std::int64_t line_breaks = 0;  // That it has passed.
};

// Goes through the window's whole lines that are not blank. For one of a known shape it calls
// matched(), and for any other visit(object, offset, line), where the line has its break.
template <typename Matched, typename Visit>
std::size_t ForEachLine(const Window& window, LineReader& lines, const Matched& matched,
                        const Visit& visit) {
  const std::string_view text = window.text;
  std::size_t begin = 0;
  while (begin < std::min(window.stop, text.size())) {
    if (const std::size_t size = lines.shapes.Match(text.substr(begin))) {
      matched();
      ++lines.line_breaks;
      begin += size;
      continue;
    }
    const std::size_t end = begin + FindLineBreak(text.substr(begin));
    // An LF may follow a last CR in the next window.
    if (end + 1 >= text.size() && !window.is_last) break;
    std::string_view line = text.substr(begin, end - begin);
    if (!line.starts_with('{') || !line.ends_with('}')) line = Trim(line);
    const std::size_t next = SkipLineBreak(text, end);
    if (!line.empty())
      visit(line, window.offset + static_cast<std::int64_t>(begin),
            text.substr(begin, next - begin));
    if (next > end) ++lines.line_breaks;
    begin = next;
  }
  return begin;
}

// Checks objects in turn, and notes their keys in a part, which it borrows.
class ObjectChecker {
 public:
  ObjectChecker(TextPart& part, std::span<const std::string> nulls) : part_(part), nulls_(nulls) {}

  void Check(std::string_view json, std::int64_t offset) {
    try {
      if (!json.starts_with('{')) throw NotAnObject(json, offset);
      reader_.Validate(json);
      NoteKeys(json);
      ++part_.rows;
    } catch (const Error& error) {
      Window{json, offset}.RequireUtf8(json.size());
      if (IsPrettyPrinted(json)) offset += static_cast<std::int64_t>(reader_.FindError(json));
      throw TextError(offset, error.kind(), error.message(),
                      error.hint().empty() ? kJsonHint : error.advice());
    }
  }

  /// Teaches `shapes` the line of the object that was last checked.
  void Teach(JsonShapes& shapes, std::string_view line) const {
    shapes.Learn(line, members_, columns_, /*skips_rest=*/false);
  }

  /// Counts an object that has the shape of one that was checked.
  void AddMatched(std::span<const JsonShapes::Value> values) {
    for (const auto& [column, value] : values) NoteValue(column, value);
    ++part_.rows;
  }

 private:
  void NoteValue(std::size_t column, std::string_view value) {
    const bool is_null_word = !nulls_.empty() && Contains(nulls_, reader_.Text(value));
    part_.keys[column].kinds |= is_null_word ? kJsonNullWord : types::KindOf(value);
    ++part_.keys[column].rows;
  }

  void NoteKeys(std::string_view json) {
    std::size_t next = 0;
    members_ = reader_.Members(json);
    columns_.clear();
    for (const auto& [key, value] : members_) {
      const std::size_t column = columns_.emplace_back(keys_.FindOrAdd(key, next));
      next = column + 1;
      if (column == part_.keys.size()) AddKey(key);
      Use& use = uses_[column];
      if (std::exchange(use.last_row, part_.rows) == part_.rows) {
        throw Error(ErrorKind::kBadInput,
                    Str("the object has the key {} twice", types::QuoteValue(key)),
                    "remove one of them");
      }
      if (std::exchange(last_folded_rows_[use.folded], part_.rows) == part_.rows)
        part_.case_clashes.insert(Lower(key));
      NoteValue(column, value);
    }
  }

  void AddKey(std::string_view key) {
    if (uses_.size() == kMaxColumns) {
      throw Error(ErrorKind::kLimit, Str("the objects have over {} different keys", kMaxColumns),
                  "move keys that are data into a nested object");
    }
    part_.keys.push_back({.name = std::string(key)});
    uses_.push_back({.folded = folded_.FindOrAdd(key)});
    last_folded_rows_.resize(folded_.names().size(), -1);
  }

  struct Use {
    std::size_t folded = 0;  // The key's number where letter case is ignored.
    std::int64_t last_row = -1;
  };

  TextPart& part_;
  std::span<const std::string> nulls_;
  types::JsonReader reader_;
  NameIndex keys_{NameIndex::Case::kExact};
  NameIndex folded_;
  std::vector<Use> uses_;
  std::vector<std::int64_t> last_folded_rows_;
  std::span<const types::JsonReader::Member> members_;  // Of the last object, with their columns.
  std::vector<std::size_t> columns_;
};

class JsonlFile final : public TextFile {
 public:
  JsonlFile(PlainText text, const TextOptions& options, bool uses_shapes)
      : TextFile(std::move(text), options), uses_shapes_(uses_shapes) {
    rows_begin_ = std::max(rows_begin_, text_.rows_from());
    is_array_ = !text_.is_one_per_line() && Trim(text_.Read(rows_begin_, 256)).starts_with('[');
    if (is_array_) rows_begin_ = text_.ForEachWindow(rows_begin_, rows_begin_ + 1, SkipArrayStart);
  }

  // Lines are quicker to find than the ends of objects, so they are tried first.
  TextPart Check(std::int64_t begin, std::int64_t limit) const override {
    try {
      if (!is_array_) return CheckPart({.begin = begin}, limit);
    } catch (const TextError&) {
      if (text_.is_one_per_line()) throw;
    }
    return CheckPart({.begin = begin, .is_free_form = true}, limit);
  }

  // Keys that differ only in letter case are one column, unless some object has both.
  void Finalize(std::span<TextPart> parts) override {
    std::set<std::string> clashes;
    for (TextPart& part : parts) clashes.merge(part.case_clashes);
    NameIndex names(NameIndex::Case::kExact);
    for (const TextPart& part : parts) {
      for (const TextColumn& key : part.keys) {
        const std::string lower = Lower(key.name);
        const std::size_t column = names.FindOrAdd(clashes.contains(lower) ? key.name : lower);
        if (column == columns_.size()) columns_.push_back({.name = key.name});
        if (keys_.FindOrAdd(key.name) == column_of_.size()) column_of_.push_back(column);
        columns_[column].kinds |= key.kinds;
        columns_[column].rows += key.rows;
      }
    }
  }

  void Read(const TextPart& part, std::span<const CellRequest> requests,
            const CellVisitor& visit) const override {
    std::vector<std::vector<std::size_t>> requests_of(columns_.size());
    for (std::size_t i = 0; i < requests.size(); ++i) requests_of[requests[i].column].push_back(i);
    types::JsonReader reader;
    std::vector<types::StringsBuilder> builders(requests.size());
    std::int64_t rows = 0;
    const auto flush = [&] {
      if (rows == 0) return;
      std::vector<ArrayPtr> cells;
      cells.reserve(builders.size());
      for (types::StringsBuilder& builder : builders) {
        cells.push_back(builder.Finish());
        builder = types::StringsBuilder(
            rows + (rows / 16),
            (types::Strings(*cells.back()).bytes().size() * 17 / 16) + kBlockBytes);
      }
      visit(std::move(cells), std::exchange(rows, 0));
    };
    const char* readable_end = nullptr;
    const auto end_row = [&] {
      ++rows;
      for (types::StringsBuilder& builder : builders) {
        if (builder.size() < rows) builder.AppendNull();
        if (builder.size() > rows) ThrowChanged(text_.name());
      }
      if (rows * builders.size() >= kMaxBatchCells) flush();
    };
    LineReader lines;
    const auto add_matched = [&] {
      for (const auto& [column, value] : lines.shapes.values()) {
        for (const std::size_t i : requests_of[column]) {
          if (!AppendPlainCell(value, requests[i], readable_end, builders[i]))
            AppendCell(value, requests[i], false, reader, builders[i]);
        }
      }
      end_row();
    };
    std::vector<std::size_t> columns;
    const auto add_parsed = [&](std::string_view json, std::int64_t, std::string_view line) {
      std::size_t next = 0;
      std::size_t missing = requests.size();
      columns.clear();
      const auto members = reader.Members(json);
      for (const auto& [key, value] : members) {
        const auto number = keys_.Find(key, next);
        if (!number || value.empty()) ThrowChanged(text_.name());
        next = *number + 1;
        const std::size_t column = column_of_[*number];
        for (const std::size_t i : requests_of[column])
          AppendCell(value, requests[i], part.is_free_form, reader, builders[i]);
        if (missing > 0) columns.push_back(column);
        missing -= std::min(missing, requests_of[column].size());
      }
      if (uses_shapes_) lines.shapes.Learn(line, members, columns, /*skips_rest=*/missing == 0);
      end_row();
    };
    text_.ForEachWindow(part.begin, part.end, [&](const Window& window) {
      readable_end = window.text.data() + window.text.size();
      const std::size_t taken = ForEachRow(part, window, lines, add_matched, add_parsed);
      flush();
      return taken;
    });
  }

  void ForEachRecord(const TextPart& part, const RecordVisitor& visit) const override {
    bool wants_more = true;
    LineReader lines;
    text_.ForEachWindow(part.begin, part.end, [&](const Window& window) {
      if (!wants_more) return window.stop;
      return ForEachRow(
          part, window, lines, [] {},
          [&](std::string_view json, std::int64_t offset, std::string_view) {
            wants_more = wants_more && visit(json, offset);
          });
    });
  }

 private:
  template <typename Matched, typename Visit>
  std::size_t ForEachRow(const TextPart& part, const Window& window, LineReader& lines,
                         const Matched& matched, const Visit& visit) const {
    if (!part.is_free_form) return ForEachLine(window, lines, matched, visit);
    return ForEachObject(window, is_array_, [&](std::string_view json, std::int64_t offset) {
      visit(json, offset, std::string_view());
    });
  }

  TextPart CheckPart(TextPart part, std::int64_t limit) const {
    // A longer line is more likely to hold many objects than one.
    constexpr std::size_t kMaxLineBytes = 256 << 10;
    ObjectChecker checker(part, nulls_);
    LineReader lines;
    part.end = text_.ForEachWindow(part.begin, limit, [&](const Window& window) {
      const std::size_t taken = ForEachRow(
          part, window, lines, [&] { checker.AddMatched(lines.shapes.values()); },
          [&](std::string_view json, std::int64_t offset, std::string_view line) {
            checker.Check(json, offset);
            if (uses_shapes_) checker.Teach(lines.shapes, line);
          });
      if (taken == 0 && window.text.size() > kMaxLineBytes && !part.is_free_form &&
          !text_.is_one_per_line()) {
        throw TextError(window.offset, ErrorKind::kLimit, "the line is too long", kJsonHint);
      }
      part.line_breaks += part.is_free_form ? CountLineBreaks(window.text.substr(0, taken))
                                            : std::exchange(lines.line_breaks, 0);
      return taken;
    });
    return part;
  }

  // AppendCell for a number, or a string without escapes. Returns false for any other value.
  bool AppendPlainCell(std::string_view value, const CellRequest& request, const char* readable_end,
                       types::StringsBuilder& out) const {
    if (value.front() > '9' || request.presence || !nulls_.empty()) return false;
    if (value.front() == '"' && !(request.as_json && request.verbatim)) {
      if (value.find('\\') != std::string_view::npos) return false;
      if (!request.as_json) value = value.substr(1, value.size() - 2);
    }
    CopyShort(value, readable_end, out.Reserve(value.size() + kBlockBytes));
    out.Advance(value.size());
    out.EndValue();
    return true;
  }

  void AppendCell(std::string_view value, const CellRequest& request, bool is_free_form,
                  types::JsonReader& reader, types::StringsBuilder& out) const {
    if (request.presence) return out.Append("");
    const types::JsonKinds kind = types::KindOf(value);
    const bool find_nulls = !request.verbatim && !nulls_.empty();
    if (kind == 0 || (find_nulls && IsNullWord(reader.Text(value)))) return out.AppendNull();
    if (kind == types::kJsonString && !request.as_json) {
      out.Put(reader.Text(value));
    } else if (kind == types::kJsonString && !request.verbatim) {
      types::PutJsonString(reader.Text(value), out);
    } else if ((kind == types::kJsonObject || kind == types::kJsonArray) &&
               (!request.verbatim || (is_free_form && FindLineBreak(value) < value.size()))) {
      types::PutCompactJson(value, out);
    } else {
      out.Put(value);
    }
    out.EndValue();
  }

  bool uses_shapes_;
  bool is_array_ = false;
  NameIndex keys_{NameIndex::Case::kExact};
  std::vector<std::size_t> column_of_;  // The column of each of keys_.
};

}  // namespace

std::unique_ptr<TextFile> OpenJsonl(PlainText text, const TextOptions& options, bool uses_shapes) {
  return std::make_unique<JsonlFile>(std::move(text), options, uses_shapes);
}

RecordCheck MakeJsonCheck() {
  struct State {
    TextPart part;
    std::optional<ObjectChecker> checker;
  };
  return [state = std::make_shared<State>()](std::string_view record) {
    if (!state->checker) state->checker.emplace(state->part = {}, std::span<const std::string>());
    try {
      state->checker->Check(Trim(record), 0);
    } catch (const TextError&) {
      // The keys of a malformed object must not count against the next.
      state->checker.reset();
      throw;
    }
  };
}

}  // namespace lakekey::format
