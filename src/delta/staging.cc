#include "delta/staging.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/util/uri.h>

#include <algorithm>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "delta/json.h"
#include "delta/protocol.h"
#include "delta/stored.h"
#include "delta/table_source.h"
#include "format/parquet_writer.h"
#include "types/batch.h"

namespace lakekey::delta {
namespace {

constexpr std::int64_t kDefaultFileBytes = 128 << 20;
constexpr std::int64_t kDefaultIndexedLeaves = 32;

// Readers take partition values from the log, so a folder's name need only be legal.
std::string FolderPart(std::string_view text) {
  constexpr std::size_t kLongest = 100;
  std::string part = arrow::util::UriEscape(text);
  if (part.size() > kLongest) part.resize(std::min(part.find('%', kLongest - 2), kLongest));
  return part;
}

bool NamesColumn(const std::string& list, const std::string& name) {
  return std::ranges::any_of(SplitList(list), [&](const std::string& item) {
    return EqualsIgnoreCase(Unquote(item), name) ||
           EqualsIgnoreCase(Unquote(item.substr(0, item.find('.'))), name);
  });
}

}  // namespace

std::int64_t TargetFileBytes(const Definition& table) {
  // Databricks also takes sizes with a unit, such as "100mb".
  const std::string size = Lower(table.Property("delta.targetFileSize").value_or(""));
  const std::size_t digits = std::min(size.find_first_not_of("0123456789"), size.size());
  const std::size_t unit = std::string_view("kmg").find(size[digits]);
  const int shift = unit == std::string_view::npos ? 0 : 10 * static_cast<int>(unit + 1);
  const std::int64_t count = ParseInteger(size.substr(0, digits)).value_or(0);
  return count > 0 ? std::min<std::int64_t>(count, std::int64_t{1} << 32) << shift
                   : kDefaultFileBytes;
}

Staging::Staging(const Context& context, DefinitionPtr table, std::int64_t target_file_bytes,
                 std::string clustering)
    : context_(context),
      table_(std::move(table)),
      target_file_bytes_(target_file_bytes > 0 ? target_file_bytes : TargetFileBytes(*table_)),
      clustering_(std::move(clustering)),
      time_ms_(NowMs()) {}

Staging::~Staging() {
  if (keep_) return;
  for (const std::string& name : names_) {
    try {
      storage::For(table_->path()).Delete(storage::JoinPath(table_->path(), name));
    } catch (const Error&) {
      // No version names the file, so it harms nothing until a vacuum takes it.
      continue;
    }
  }
}

std::unique_ptr<storage::OutputFile> Staging::Create(const std::string& name) {
  {
    const std::scoped_lock lock(mutex_);
    names_.push_back(name);
  }
  const std::string path = storage::JoinPath(table_->path(), name);
  return storage::For(path).Create(path, storage::Durability::kDurable);
}

FileSeries::FileSeries(Staging& staging, std::size_t number, Kind kind)
    : staging_(staging),
      number_(number),
      kind_(kind),
      column_names_(staging.table()->column_names()) {
  const Definition& table = *staging.table();
  const auto listed = table.Property("delta.dataSkippingStatsColumns");
  // -1, which stands for all, becomes the greatest count.
  indexed_.first_leaves = static_cast<std::size_t>(
      listed ? 0 : table.Number("delta.dataSkippingNumIndexedCols", kDefaultIndexedLeaves));
  for (std::size_t i = 0; i < table.columns().size(); ++i) {
    const Field& column = table.columns()[i];
    if (table.IsPartitionColumn(i) || column.kind == Field::Kind::kVoid) continue;
    stored_.emplace_back(i, column);
    indexed_.always.push_back((listed && NamesColumn(*listed, column.name)) ||
                              staging.clustering().find(JsonString(column.physical_name)) !=
                                  std::string::npos);
  }
  if (stored_.empty()) {
    throw Error(ErrorKind::kUnsupported, Str("{} has no column that a file can hold", table.path()),
                "add a column that is neither void nor a partition column");
  }
  if (table.IsIcebergCompatible() || Supports(table.protocol(), "materializePartitionColumns")) {
    for (const std::size_t i : table.partition_columns())
      stored_.emplace_back(i, table.columns()[i]);
  }
  const auto add_hidden = [&](const char* name, std::string stored_name, TypePtr type) {
    stored_.emplace_back(column_names_.size(),
                         Field{.physical_name = std::move(stored_name), .type = std::move(type)});
    column_names_.emplace_back(name);
  };
  if (kind == Kind::kChanges) {
    add_hidden(kChangeTypeColumn, "_change_type", arrow::utf8());
  } else if (table.TracksRows()) {
    add_hidden(kRowIdColumn, *table.Property(kRowIdProperty), arrow::int64());
    if (kind != Kind::kNewRows) {
      add_hidden(kRowVersionColumn, *table.Property(kRowVersionProperty), arrow::int64());
    }
  }
  arrow::FieldVector fields;
  for (const auto& [position, field] : stored_) fields.push_back(ToStored(field));
  stored_schema_ = arrow::schema(std::move(fields));
}

FileSeries::~FileSeries() = default;

void FileSeries::Write(const NullableMap& partition, const BatchPtr& batch,
                       std::span<const std::int64_t> rows) {
  staging_.context().CheckCancelled();
  if (batch->num_rows() == 0) return;
  if (writer_ && file_->partition_values != partition) FinishFile();
  if (!writer_) StartFile(partition);
  std::vector<ArrayPtr> columns;
  for (const auto& [position, field] : stored_) {
    const TypePtr& type = stored_schema_->field(static_cast<int>(columns.size()))->type();
    columns.push_back(Store(types::Decode(batch->column(position)), field, type));
  }
  const BatchPtr stored = types::MakeBatch(stored_schema_, batch->num_rows(), std::move(columns));
  writer_->Write(stored);
  rows_.Add(rows);
  if (writer_->bytes() >= staging_.target_file_bytes()) FinishFile();
}

std::vector<WrittenFile> FileSeries::Close() {
  if (writer_) FinishFile();
  behind_.Wait();
  return std::move(written_);
}

void FileSeries::StartFile(const NullableMap& partition) {
  std::string uri = kind_ == Kind::kChanges ? "_change_data/" : "";
  for (const auto& [name, value] : partition) {
    const bool is_null = !value || value->empty();
    uri += Str("{}={}/", arrow::util::UriEscape(FolderPart(name)),
               is_null ? "__HIVE_DEFAULT_PARTITION__" : arrow::util::UriEscape(FolderPart(*value)));
  }
  uri += Str("{}-{:05}-{:06}-{}.snappy.parquet", kind_ == Kind::kChanges ? "cdc" : "part", number_,
             written_.size(), NewUuid());
  file_ = std::make_shared<AddFile>(
      AddFile{.path = uri,
              .partition_values = partition,
              .modified_ms = staging_.time_ms(),
              .data_change = kind_ == Kind::kNewRows || kind_ == Kind::kCopies});
  auto output = staging_.Create(arrow::util::UriUnescape(uri));
  if (storage::IsRemote(staging_.table()->path())) output = behind_.Wrap(std::move(output));
  writer_ =
      std::make_unique<format::ParquetWriter>(staging_.context(), std::move(output), stored_schema_,
                                              format::ParquetWriteOptions{.for_delta = true});
  statistics_.emplace(stored_schema_, indexed_);
}

void FileSeries::FinishFile() {
  writer_->Close();
  file_->size = writer_->bytes();
  file_->stats = statistics_->ToJson(*writer_->footer());
  staging_.AddBytes(file_->size);
  writer_.reset();
  written_.push_back({.file = std::move(file_), .rows = std::exchange(rows_, {})});
}

}  // namespace lakekey::delta
