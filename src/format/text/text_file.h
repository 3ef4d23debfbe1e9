#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/ranges.h"
#include "format/text/plain_text.h"
#include "lakekey/message.h"
#include "lakekey/options.h"
#include "types/arrow_fwd.h"
#include "types/text/json.h"

namespace lakekey::format {

inline constexpr std::size_t kMaxColumns = 20'000;

/// A JSON value that --null names, and that is NULL in every view but kVerbatim.
inline constexpr types::JsonKinds kJsonNullWord = 32;

struct TextColumn {
  std::string name;
  types::JsonKinds kinds = 0;  ///< None in CSV.
  std::int64_t rows = 0;       ///< The records that have it. A CSV file does not count them.
};

/// A run of whole records, and what checking them showed.
struct TextPart {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::int64_t rows = 0;
  std::int64_t line_breaks = 0;
  std::int64_t first_line = 0;  ///< Set by CheckFiles.

  std::vector<TextColumn> keys;  ///< JSONL: in order of appearance.
  /// JSONL: keys, in lower case, that one object spells in two ways.
  std::set<std::string> case_clashes;
  bool is_free_form = false;      ///< JSONL: its objects are not one to a line.
  std::int64_t header_lines = 0;  ///< CSV: lines that repeat the header.
  std::int64_t first_header = 0;  ///< CSV: the offset of the first of those.
  std::size_t used_fields = 0;    ///< CSV: no row has a value beyond these.
  std::int64_t bare_rows = 0;     ///< CSV: rows of only delimiters, or a lone column's blank lines.
  bool has_unquoted = false;      ///< CSV.
  bool ends_with_total = false;   ///< CSV.
};

/// One column to be read as a utf8 array.
struct CellRequest {
  std::size_t column = 0;
  bool verbatim = false;  ///< Leave --null spellings, and the spacing and escapes of JSON.
  bool as_json = false;   ///< JSONL: strings keep their quotes.
  bool presence = false;  ///< Any text where the record has the column, even as NULL.
};

using CellVisitor = std::function<void(std::vector<ArrayPtr> cells, std::int64_t rows)>;
using RecordVisitor = std::function<bool(std::string_view record, std::int64_t offset)>;
/// Throws TextError if one record, taken alone, is malformed.
using RecordCheck = std::function<void(std::string_view record)>;

/// The records of one CSV or JSONL file. Its const methods may run on several threads at once.
class TextFile {
 public:
  virtual ~TextFile() = default;

  const PlainText& text() const { return text_; }
  /// Where the first row may start.
  std::int64_t rows_begin() const { return rows_begin_; }
  /// The columns and the warnings are complete after Finalize.
  const std::vector<TextColumn>& columns() const { return columns_; }
  const std::vector<Message>& warnings() const { return warnings_; }

  /// Checks the records that start in [begin, limit), and throws TextError at a bad one.
  /// The result holds only if a record really starts at `begin`.
  virtual TextPart Check(std::int64_t begin, std::int64_t limit) const = 0;
  /// Learns from all parts of the file what no one part can tell, which may cost a part some rows.
  virtual void Finalize(std::span<TextPart> parts) = 0;

  virtual void Read(const TextPart& part, std::span<const CellRequest> requests,
                    const CellVisitor& visit) const = 0;
  /// Visits the text of a part's rows, with their offsets in the file, until `visit` says false.
  virtual void ForEachRecord(const TextPart& part, const RecordVisitor& visit) const = 0;
  /// Whether the file is of a kind in which a point often separates thousands.
  virtual bool ExpectsDecimalComma() const { return false; }
  /// The cells of the header line, if there is one.
  virtual std::span<const std::string> header() const { return {}; }

 protected:
  TextFile(PlainText text, const TextOptions& options)
      : text_(std::move(text)),
        nulls_(options.nulls),
        rows_begin_(text_.AfterLines(options.skip_lines.value_or(0))) {}

  bool IsNullWord(std::string_view value) const { return Contains(nulls_, value); }

  PlainText text_;
  std::vector<std::string> nulls_;
  std::int64_t rows_begin_;
  std::vector<TextColumn> columns_;
  std::vector<Message> warnings_;
};

/// OpenCsv and OpenJsonl may throw TextError.
std::unique_ptr<TextFile> OpenCsv(PlainText text, Format format, const TextOptions& options,
                                  bool is_portable);
/// Without `uses_shapes`, every line goes to the parser.
std::unique_ptr<TextFile> OpenJsonl(PlainText text, const TextOptions& options, bool uses_shapes);

RecordCheck MakeCsvCheck(PlainText text, Format format, const TextOptions& options);
RecordCheck MakeJsonCheck();

/// Checks every record, on all threads, and returns each file's parts that have rows, in order. An
/// error names its file and line.
std::vector<std::vector<TextPart>> CheckFiles(const Context& context,
                                              std::span<const std::unique_ptr<TextFile>> files);

}  // namespace lakekey::format
