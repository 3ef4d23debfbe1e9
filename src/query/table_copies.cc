#include "query/table_copies.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "query/spool.h"
#include "query/table_subset.h"
#include "sql/lexer.h"

namespace lakekey::query {
namespace {

constexpr std::int64_t kMaxCopiedValues = 2'000'000;
constexpr std::int64_t kUsesBeforeCopy = 4;
constexpr std::int64_t kValuesRepaidByUse = 20'000;
constexpr std::int64_t kShareForCopies = 16;

// About what DuckDB needs to hold the rows. A small file can hold long texts many times over.
std::int64_t BytesOfCopy(sql::Connection& connection, TableSubset& rows) {
  constexpr std::int64_t kBytesOfValue = 16;
  constexpr std::int64_t kBytesOfColumn = 256 << 10;
  const arrow::FieldVector& fields = rows.table().schema()->fields();
  std::string lengths = "0";
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const arrow::Type::type id = fields[i]->type()->id();
    if (arrow::is_primitive(id) || arrow::is_decimal(id)) continue;
    lengths += Str(" + coalesce(sum(strlen(c{}::VARCHAR)), 0)", i);
  }
  const BatchPtr total = connection.Query(
      Str("SELECT ({})::BIGINT, count(*) FROM {}.{}", lengths, kOwnSchema, rows.View()));
  return static_cast<const arrow::Int64Array&>(*total->column(0)).Value(0) +
         (std::ssize(fields) * (kBytesOfColumn + (rows.row_count() * kBytesOfValue)));
}

}  // namespace

void TableCopies::CountUse(const std::string& view, TableSubset& rows) {
  Use& use = uses_[view];
  if (use.rows != rows.View()) {
    Drop(use);
    use = {rows.View()};
  }
  const std::int64_t values = rows.row_count() * std::ssize(rows.table().columns());
  if (values > kMaxCopiedValues || ++use.count != kUsesBeforeCopy + (values / kValuesRepaidByUse))
    return;
  try {
    Copy(view, rows, use);
  } catch (const Error&) {
    // A column that no query has needed may be damaged.
    Drop(use);
  }
}

void TableCopies::Copy(const std::string& view, TableSubset& rows, Use& use) {
  sql::Connection& connection = workspace_.connection;
  const Watchdog watchdog(connection, workspace_.context.resources().cancelled);
  std::vector<std::string> items;
  for (const std::string& name : DistinctNames(rows.table().columns())) {
    items.push_back(Str("c{} AS {}", items.size(), sql::QuoteName(name)));
  }
  const bool fits = workspace_.Verified([&] {
    rows.ExpectReads(std::vector<bool>(items.size(), true));
    const std::int64_t bytes = BytesOfCopy(connection, rows);
    if (bytes_ + bytes > workspace_.context.memory_limit_bytes() / kShareForCopies) return false;
    use.copy = Str("{}.copy{}", kOwnSchema, ++workspace_.views_made);
    bytes_ += use.bytes = bytes;
    connection.Execute(Str("CREATE TABLE {} AS SELECT {} FROM {}.{} r ORDER BY r.id", use.copy,
                           Join(items), kOwnSchema, use.rows));
    return true;
  });
  if (!fits) return;
  connection.Execute(
      Str("CREATE OR REPLACE VIEW main.{} AS FROM {}", sql::QuoteName(view), use.copy));
}

void TableCopies::Drop(Use& use) {
  if (use.copy.empty()) return;
  workspace_.connection.Execute("DROP TABLE IF EXISTS " + use.copy);
  bytes_ -= use.bytes;
  use.copy.clear();
}

}  // namespace lakekey::query
