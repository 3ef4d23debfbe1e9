#include "apply/rows.h"

#include <algorithm>

#include "apply/quarantine.h"
#include "base/error.h"
#include "base/text.h"

namespace lakekey::apply {

RowSet SelectRows(const Context& context, const io::Input& input, const std::string& where) {
  RowSet live = input.rows->LiveRows();
  if (where.empty() || input.IsBlank()) return live;
  return keys::RowsWhere(context, *input.rows, live, where);
}

std::vector<keys::Term> OutputColumns(const io::Input& input, const io::Sink& sink,
                                      std::span<const std::string> key) {
  types::View view = types::View::kStored;
  if (format::IsText(input.format) && format::IsText(sink.format())) {
    view = format::IsDelimited(input.format) == format::IsDelimited(sink.format())
               ? types::View::kVerbatim
               : types::View::kWritten;
  }
  std::vector<keys::Term> terms = keys::AllColumns(*input.rows, view);
  for (keys::Term& term : terms) term.type = sink.TypeOf(term.text);
  for (const std::string& name : key) {
    const auto column = FindName(input.rows->column_names(), Unquote(name));
    if (column && view == types::View::kStored) terms[*column].view = types::View::kStoredKey;
  }
  // Quarantined rows can be appended to the table that they came from, which lacks their notes.
  if (std::ranges::any_of(terms, [](const keys::Term& term) { return term.type != nullptr; })) {
    std::erase_if(
        terms, [](const keys::Term& term) { return !term.type && IsQuarantineColumn(term.text); });
  }
  return terms;
}

io::Feed MakeFeed(const keys::Projection& columns, const RowSet& rows) {
  io::Feed feed{.schema = columns.schema()};
  for (const types::Part& part : columns.source().parts()) {
    feed.part_rows.push_back(rows.Count(part.first, part.first + part.rows));
  }
  feed.read = [&](std::size_t part, const io::Feed::Visitor& visit) {
    columns.ReadPart(part, rows, [&](const BatchPtr& batch, RowIds) { visit(batch); });
  };
  return feed;
}

std::int64_t BytesToRewrite(const table::TableSource& table, const RowSet& removed) {
  std::int64_t bytes = 0;
  for (std::size_t i = 0; i < table.files().size(); ++i) {
    const types::SourceFile& file = table.files()[i];
    const table::DataFile& record = *table.data_files()[i];
    const std::int64_t lost = removed.Count(file.first, file.first + file.rows);
    if (lost > 0 && lost + record.DeletedRows() < file.rows) bytes += record.size;
  }
  return bytes;
}

void SuggestDeletionVectors(const Context& context, std::int64_t rewritten_bytes) {
  constexpr std::int64_t kMuchBytes = 32'000'000;
  if (rewritten_bytes < kMuchBytes) return;
  context.Warn(
      Msg("`--deletion-vectors on` would spare rewriting {} of files, but locks out older readers",
          ByteSize(rewritten_bytes)));
}

}  // namespace lakekey::apply
