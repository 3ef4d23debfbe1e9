#include "apply/watch_results.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <mutex>
#include <variant>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "keys/projection.h"
#include "types/batch.h"
#include "types/text/json_object.h"
#include "types/text/time_text.h"

namespace lakekey::apply {
namespace {

constexpr const char* kWatchVersionProperty = "lakekey.watch.version";
constexpr const char* kWatchVersion = "1";

struct WatchColumn {
  const char* name;
  std::variant<std::string WatchRow::*, std::int64_t WatchRow::*,
               std::optional<std::int64_t> WatchRow::*, bool WatchRow::*>
      member;
  bool is_time = false;

  std::int64_t scale() const { return is_time ? 1000 : 1; }
};

const std::vector<WatchColumn>& WatchColumns() {
  static const std::vector<WatchColumn> columns = {{"sequence", &WatchRow::sequence},
                                                   {"checked_at", &WatchRow::checked_ms, true},
                                                   {"table_name", &WatchRow::table},
                                                   {"kind", &WatchRow::kind},
                                                   {"key", &WatchRow::key},
                                                   {"status", &WatchRow::status},
                                                   {"alert", &WatchRow::alert},
                                                   {"version", &WatchRow::version},
                                                   {"table_rows", &WatchRow::rows},
                                                   {"violating_keys", &WatchRow::violating_keys},
                                                   {"violating_rows", &WatchRow::violating_rows},
                                                   {"null_key_rows", &WatchRow::null_key_rows},
                                                   {"rows_scanned", &WatchRow::rows_scanned},
                                                   {"commit_version", &WatchRow::commit_version},
                                                   {"commit_table", &WatchRow::commit_table},
                                                   {"or_earlier", &WatchRow::or_earlier},
                                                   {"committed_at", &WatchRow::committed_ms, true},
                                                   {"operation", &WatchRow::operation},
                                                   {"writer", &WatchRow::writer},
                                                   {"job", &WatchRow::job},
                                                   {"detail", &WatchRow::detail},
                                                   {"state", &WatchRow::state}};
  return columns;
}

template <typename Member>
ArrayPtr BuildWatchColumn(const WatchColumn& column, Member WatchRow::* member,
                          std::span<const WatchRow> rows) {
  if constexpr (std::is_same_v<Member, std::string>) {
    arrow::StringBuilder builder;
    for (const WatchRow& row : rows) {
      std::string text = row.*member;
      if (!types::IsUtf8(text))
        std::ranges::replace_if(text, [](char c) { return (c & 0x80) != 0; }, '?');
      Ok(text.empty() ? builder.AppendNull() : builder.Append(text));
    }
    return Ok(builder.Finish());
  } else if constexpr (std::is_same_v<Member, bool>) {
    arrow::BooleanBuilder builder;
    for (const WatchRow& row : rows) Ok(builder.Append(row.*member));
    return Ok(builder.Finish());
  } else {
    arrow::Int64Builder builder;
    for (const WatchRow& row : rows) {
      const std::optional<std::int64_t> number = row.*member;
      Ok(number ? builder.Append(*number * column.scale()) : builder.AppendNull());
    }
    const ArrayPtr numbers = Ok(builder.Finish());
    return column.is_time ? Ok(numbers->View(arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")))
                          : numbers;
  }
}

template <typename Member>
void ReadWatchColumn(const WatchColumn& column, Member WatchRow::* member,
                     const arrow::Array& values, std::span<WatchRow> rows) {
  for (std::int64_t i = 0; i < values.length(); ++i) {
    if (values.IsNull(i)) continue;
    if constexpr (std::is_same_v<Member, std::string>) {
      rows[i].*member = static_cast<const arrow::StringArray&>(values).GetView(i);
    } else if constexpr (std::is_same_v<Member, bool>) {
      rows[i].*member = static_cast<const arrow::BooleanArray&>(values).Value(i);
    } else {
      rows[i].*member = values.data()->GetValues<std::int64_t>(1)[i] / column.scale();
    }
  }
}

}  // namespace

std::string WatchResultsOf(const std::string& lake) {
  return storage::IsName(lake)
             ? catalog::ParseLakeName(lake).Sibling(catalog::kWatchResultsName).url()
             : storage::JoinPath(lake, "_watch");
}

io::Feed FeedOfWatchRows(std::span<const WatchRow> rows) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (const WatchColumn& column : WatchColumns()) {
    arrays.push_back(std::visit([&](auto member) { return BuildWatchColumn(column, member, rows); },
                                column.member));
    fields.push_back(arrow::field(column.name, arrays.back()->type()));
  }
  const SchemaPtr schema = arrow::schema(fields);
  return io::FeedOf(schema, {arrow::RecordBatch::Make(schema, std::ssize(rows), arrays)});
}

table::DefinitionPtr DefineWatchResults(const std::string& path) {
  const char* compacts =
      catalog::IsIcebergName(path) ? "lakekey.autoCompact" : "delta.autoOptimize.autoCompact";
  return catalog::DefineTable(
      path, {.schema = FeedOfWatchRows({}).schema,
             .properties = {{kWatchVersionProperty, kWatchVersion}, {compacts, "true"}}});
}

void RequireWatchResults(const table::Definition& table) {
  const std::optional<std::string> version = table.Property(kWatchVersionProperty);
  if (version == kWatchVersion) return;
  if (version) {
    throw Error(ErrorKind::kUnsupported,
                Str("the results in {} are from a later lakekey", table.path()), "upgrade lakekey");
  }
  throw Error(ErrorKind::kExists, Msg("{} is a table, but not of `lakekey watch`", table.path()),
              Msg("choose another with `--results`"));
}

void ReadWatchRows(const Context& context, const io::Input& input,
                   const std::function<void(RowId, WatchRow)>& visit) {
  const SchemaPtr schema = FeedOfWatchRows({}).schema;
  const keys::Projection columns(context, *input.rows, keys::Terms(schema->field_names()));
  std::mutex mutex;
  const keys::Projection::Visitor read = [&](const BatchPtr& batch, RowIds numbers, std::size_t) {
    std::vector<WatchRow> rows(numbers.size());
    for (int i = 0; i < schema->num_fields(); ++i) {
      const WatchColumn& column = WatchColumns()[i];
      const ArrayPtr values = types::Decode(batch->column(i));
      if (!values->type()->Equals(schema->field(i)->type())) {
        throw Error(
            ErrorKind::kBadInput,
            Str("the column {} of {} has been given another type", column.name, input.rows->name()),
            "restore the table, or delete it to start anew");
      }
      std::visit([&](auto member) { ReadWatchColumn(column, member, *values, rows); },
                 column.member);
    }
    const std::scoped_lock lock(mutex);
    for (std::size_t i = 0; i < rows.size(); ++i) visit(numbers[i], std::move(rows[i]));
  };
  columns.ForEach(input.rows->LiveRows(), "reading results", read);
}

std::string DescribeWriter(const WatchResult& result) {
  std::string work = result.operation;
  if (!result.writer.empty()) work += Str("{}by {}", work.empty() ? "" : " ", result.writer);
  std::vector<std::string> parts = {
      work, result.job, result.committed_ms ? types::FormatInstant(*result.committed_ms) : ""};
  std::erase(parts, "");
  return Join(parts);
}

std::string DescribeViolation(const WatchResult& result) {
  std::vector<std::string> parts;
  if (result.violating_keys > 0 && result.kind == "reference") {
    parts.push_back(Str("{}, with {}", Counted(result.violating_rows, "orphan row"),
                        Counted(result.violating_keys, "missing key")));
  } else if (result.violating_keys > 0 && result.kind == "history") {
    parts.push_back(Counted(result.violating_keys, "key") + " with faulty versions");
  } else if (result.violating_keys > 0) {
    parts.push_back(Str("{}, with {}", Counted(result.violating_keys, "repeated value"),
                        Counted(result.violating_rows, "surplus row")));
  }
  if (result.null_key_rows > 0)
    parts.push_back(Counted(result.null_key_rows, "row") + " with a NULL key");
  return Join(parts, ", and ");
}

}  // namespace lakekey::apply
