#include "format/text/writer.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "format/text/byte_masks.h"
#include "types/text/json.h"
#include "types/text/render.h"
#include "types/text/strings.h"

namespace lakekey::format {
namespace {

char DelimiterOf(Format format) { return format == Format::kTsv ? '\t' : ','; }

template <typename... Chars>
bool HasAny(std::string_view text, Chars... wanted) {
  bool found = false;
  ForEachBlock(text, [&](const char* block, std::size_t) {
    found = MaskOf(block, wanted...) != 0;
    return !found;
  });
  return found;
}

bool NeedsQuotes(std::string_view text, char delimiter) {
  return HasAny(text, delimiter, '"', '\n', '\r');
}

// A TSV row whose values hold both a tab and a line break could pass for several rows with stray
// quotes, unless all its values are quoted. Empty if there is no such row.
std::vector<bool> RowsToQuoteWhole(const std::vector<ArrayPtr>& columns) {
  const auto rows_with = [&](auto... wanted) {
    std::vector<bool> rows;
    for (const ArrayPtr& column : columns) {
      const types::Strings values(*column);
      if (!HasAny(values.bytes(), wanted...)) continue;
      rows.resize(values.size());
      for (std::int64_t i = 0; i < values.size(); ++i) {
        if (HasAny(values[i], wanted...)) rows[i] = true;
      }
    }
    return rows;
  };
  std::vector<bool> rows = rows_with('\n', '\r');
  if (rows.empty()) return rows;
  const std::vector<bool> with_tabs = rows_with('\t');
  rows.resize(with_tabs.size());
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = rows[i] && with_tabs[i];
  return rows;
}

// Returns `text` itself if no value needs quotes, as in most columns.
ArrayPtr QuoteWhereNeeded(const ArrayPtr& text, char delimiter, const std::vector<bool>& whole) {
  const types::Strings values(*text);
  if (whole.empty() && !NeedsQuotes(values.bytes(), delimiter)) return text;
  types::StringsBuilder out(values.size(), values.bytes().size() + (values.size() * 2));
  for (std::int64_t i = 0; i < values.size(); ++i) {
    std::string_view value = values[i];
    if (values.IsNull(i)) {
      out.AppendNull();
    } else if (NeedsQuotes(value, delimiter) || (!whole.empty() && whole[i])) {
      out.Put("\"");
      for (std::size_t at = 0; (at = value.find('"')) != std::string_view::npos;) {
        out.Put(value.substr(0, at + 1));
        out.Put("\"");
        value.remove_prefix(at + 1);
      }
      out.Put(value);
      out.Append("\"");
    } else {
      out.Append(value);
    }
  }
  return out.Finish();
}

// A column whose values are spelled as the file needs them.
struct Cells {
  ArrayPtr array;
  std::string before;
  // Padded, so that CopyShort can take it in one move.
  std::string padded_before = before + std::string(kBlockBytes, ' ');
  types::Strings values{*array};
  const char* end = values.bytes().data() + values.bytes().size();
};

std::string JoinRows(const std::vector<Cells>& columns, std::int64_t rows, std::string_view null,
                     std::string_view row_end) {
  constexpr std::string_view kEmpty = "\"\"";
  std::size_t bound = (rows * row_end.size()) + kBlockBytes;
  for (const Cells& column : columns) {
    bound += column.values.bytes().size() +
             (rows * (column.before.size() + std::max(null.size(), kEmpty.size())));
  }
  std::string text(bound, '\0');
  char* out = text.data();
  for (std::int64_t row = 0; row < rows; ++row) {
    for (const Cells& column : columns) {
      if (column.before.size() == 1) {
        *out++ = column.before.front();
      } else if (!column.before.empty()) {
        const std::string& padded = column.padded_before;
        out = CopyShort({padded.data(), column.before.size()}, padded.data() + padded.size(), out);
      }
      if (column.values.IsNull(row)) {
        out = std::ranges::copy(null, out).out;
      } else if (const std::string_view value = column.values[row]; value.empty()) {
        out = std::ranges::copy(kEmpty, out).out;
      } else {
        out = CopyShort(value, column.end, out);
      }
    }
    for (const char c : row_end) *out++ = c;
  }
  text.resize(out - text.data());
  return text;
}

std::optional<std::string> OnlyValue(const ArrayPtr& text) {
  const types::Strings values(*text);
  return values.IsNull(0) ? std::nullopt : std::optional<std::string>(values[0]);
}

class TextFileWriter final : public FileWriter {
 public:
  explicit TextFileWriter(WriteTarget target) : target_(std::move(target)) {
    target_.file->Write(Compress(TextHeader(*target_.schema, target_.format), target_.compression));
  }

  void Write(const BatchPtr& batch, const Emit& emit) override {
    std::string text = Compress(TextRows(*batch, target_.format), target_.compression);
    const std::size_t bytes = text.capacity();
    emit(bytes, [this, text = std::move(text)] { target_.file->Write(text); });
  }

  std::int64_t Close() override {
    target_.file->Close();
    return target_.file->size();
  }

 private:
  WriteTarget target_;
};

}  // namespace

std::unique_ptr<FileWriter> CreateTextFile(const Context& /*context*/, WriteTarget target) {
  return std::make_unique<TextFileWriter>(std::move(target));
}

std::string TextHeader(const arrow::Schema& schema, Format format) {
  if (format == Format::kJsonl || schema.num_fields() == 0) return {};
  std::vector<std::string> names;
  for (const FieldPtr& field : schema.fields()) {
    // Readers find the delimiter from the header, so no name may seem to hold one.
    const std::string& name = field->name();
    const bool plain = !name.empty() && name.find_first_of(",;|\t\"\r\n") == std::string::npos;
    names.push_back(plain ? name : Quote(name, '"'));
  }
  return Join(names, std::string(1, DelimiterOf(format))) + "\n";
}

std::string TextRows(const arrow::RecordBatch& batch, Format format) {
  const char delimiter = DelimiterOf(format);
  std::vector<Cells> columns;
  std::vector<ArrayPtr> texts;
  for (int i = 0; i < batch.num_columns(); ++i) {
    const arrow::Field& field = *batch.schema()->field(i);
    if (format == Format::kJsonl) {
      columns.push_back({types::RenderJson(batch.column(i), field, types::JsonDecimals::kNumbers),
                         Str("{}{}:", i == 0 ? '{' : ',', types::JsonString(field.name()))});
    } else {
      const ArrayPtr text = types::RenderText(batch.column(i));
      texts.push_back(types::IsMarkedAsJson(field) ? types::JsonToText(*text) : text);
    }
  }
  if (format == Format::kJsonl) {
    return JoinRows(columns, batch.num_rows(), "null", columns.empty() ? "{}\n" : "}\n");
  }
  const auto whole = format == Format::kTsv ? RowsToQuoteWhole(texts) : std::vector<bool>();
  for (const ArrayPtr& text : texts) {
    columns.push_back({QuoteWhereNeeded(text, delimiter, whole),
                       std::string(columns.empty() ? 0 : 1, delimiter)});
  }
  // Many readers skip a blank line, which is what a lone NULL would be.
  return JoinRows(columns, batch.num_rows(), columns.size() == 1 ? "\"\"" : "", "\n");
}

std::optional<std::string> ValueText(const arrow::Array& array, std::int64_t position) {
  return OnlyValue(types::RenderText(array.Slice(position, 1)));
}

std::string ValueJson(const arrow::Array& array, std::int64_t position) {
  return OnlyValue(types::RenderJson(array.Slice(position, 1), types::JsonDecimals::kStrings))
      .value_or("null");
}

}  // namespace lakekey::format
