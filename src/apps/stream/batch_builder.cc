#include "apps/stream/batch_builder.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "apply/bad_rows.h"
#include "apply/evolution.h"
#include "apply/ordered_rows.h"
#include "apply/supplied_columns.h"
#include "base/arrow_status.h"
#include "base/error.h"
#include "base/packing.h"
#include "base/tasks.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "format/text/writer.h"
#include "io/table_sink.h"
#include "keys/computed_source.h"
#include "keys/nulls.h"
#include "keys/ranking.h"
#include "types/batch.h"
#include "types/convert.h"
#include "types/type_facts.h"
#include "types/type_hints.h"

namespace lakekey::stream {
namespace {

// The memory that classifying a row takes, beside its values and two copies of its key.
constexpr std::int64_t kBytesPerRow = 120;
// The years 1 to 9999.
constexpr Instant kEarliest = -62'135'596'800'000'000;
constexpr Instant kLatest = 253'402'300'799'999'999;

// A schema change is not the fault of one record, so it never sends a record to the quarantine.
class NewFieldError : public Error {
 public:
  using Error::Error;
};

// The partition of each row of a source that has a row for each message that is not malformed.
std::vector<std::int32_t> PartitionsOfRows(const Records& records, const types::RowSource& source) {
  std::vector<std::int32_t> partitions;
  auto skipped = source.rejects().malformed().begin();
  for (std::int64_t line = 1; line <= std::ssize(records.items); ++line) {
    if (skipped != source.rejects().malformed().end() && skipped->line == line) {
      ++skipped;
    } else {
      partitions.push_back(records.items[line - 1].partition);
    }
  }
  Require(std::ssize(partitions) == source.size(), "each message is a row, or is malformed");
  return partitions;
}

// Converts event times to microseconds, and NULL to kNever. Throws ConversionError.
std::vector<Instant> ToInstants(ArrayPtr values, std::optional<TimeUnit> unit) {
  values = types::Decode(values);
  std::int64_t per_second = 1;
  for (int i = 0; i < static_cast<int>(unit.value_or(TimeUnit::kSeconds)); ++i) per_second *= 1000;
  if (arrow::is_floating(values->type_id())) values = types::Convert(values, arrow::float64());
  if (arrow::is_decimal(values->type_id())) {
    constexpr int kScale = 9;
    values = types::Convert(values, arrow::decimal128(38, kScale));
    per_second *= 1'000'000'000;
  } else if (arrow::is_integer(values->type_id())) {
    values = types::Convert(values, arrow::int64());
  } else if (values->type_id() != arrow::Type::DOUBLE) {
    if (values->type_id() != arrow::Type::TIMESTAMP) {
      values = types::Convert(
          values,
          arrow::timestamp(arrow::TimeUnit::MICRO, types::IsText(*values->type()) ? "UTC" : ""));
    }
    per_second = types::TicksPerSecond(*values->type());
  }
  std::vector<Instant> times(values->length(), kNever);
  for (std::int64_t i = 0; i < values->length(); ++i) {
    if (values->IsNull(i)) continue;
    __int128 micros = INT64_MAX;
    if (values->type_id() == arrow::Type::DOUBLE) {
      const double value =
          values->data()->GetValues<double>(1)[i] * 1e6 / static_cast<double>(per_second);
      if (std::abs(value) < 1e18) micros = std::llround(value);
    } else if (values->type_id() == arrow::Type::DECIMAL128) {
      const auto ticks =
          Load<__int128>(values->data()->GetValues<char>(1, (values->offset() + i) * 16));
      micros = ticks / (per_second / 1'000'000);
    } else {
      const std::int64_t ticks = values->data()->GetValues<std::int64_t>(1)[i];
      micros = per_second > 1'000'000 ? ticks / (per_second / 1'000'000)
                                      : __int128{ticks} * (1'000'000 / per_second);
    }
    if (micros < kEarliest || micros > kLatest) {
      throw types::ConversionError(
          i, "it is not in the years 1 to 9999",
          Msg("a number counts seconds since 1970, unless `--time-unit` says ms, us or ns"));
    }
    times[i] = static_cast<Instant>(micros);
  }
  return times;
}

}  // namespace

// Reads the columns, the key and the time of one input.
class BatchBuilder::Reader {
 public:
  Reader(const BatchBuilder& builder, const io::Input& input, StreamSchema& schema, bool may_evolve)
      : options_(builder.options_) {
    const Context& context = builder.context_;
    const bool is_verbatim = format::IsText(input.format) && format::IsText(builder.output_);
    types::View view = format::IsDelimited(input.format) == format::IsDelimited(builder.output_)
                           ? types::View::kVerbatim
                           : types::View::kWritten;
    if (!is_verbatim) view = types::View::kStoredWithHeadroom;

    // A record that leaves a field out has NULL there, unless the table has a default.
    std::map<std::string, keys::Computed> lacking;
    arrow::FieldVector fields = schema.columns ? schema.columns->fields() : arrow::FieldVector();
    for (const FieldPtr& field : fields) {
      if (!FindName(input.rows->column_names(), field->name()))
        lacking[field->name()] = keys::Constant(Ok(arrow::MakeArrayOfNull(field->type(), 1)));
    }
    const table::SnapshotPtr& table = builder.table_with_defaults_;
    source_ = table ? apply::WithDefaults(context, input, table->definition()).rows : input.rows;
    if (!lacking.empty()) source_ = keys::WithColumns(context, source_, lacking);

    std::vector<keys::Term> terms;
    for (const std::string& name : input.rows->column_names()) {
      const bool is_key = std::ranges::any_of(options_.key, [&](const std::string& column) {
        return EqualsIgnoreCase(Unquote(column), name);
      });
      keys::Term term{name, is_key && !is_verbatim ? types::View::kStoredKey : view};
      auto known = FindName(arrow::Schema(fields).field_names(), name);
      if (!known) {
        if (!may_evolve) {
          throw NewFieldError(ErrorKind::kBadInput,
                              Str("{} has a new field, {}", input.rows->name(), name),
                              Msg("add `--evolve-schema` to give the output that column"));
        }
        known = fields.size();
        fields.push_back(NewColumn(keys::Projection(context, *source_, {term}).schema(), builder));
      } else if (builder.may_evolve_ && !is_verbatim && !is_key) {
        // The checkpoint holds keys in the encoding of their types, so those stay.
        fields[*known] = apply::EvolveField(context, fields[*known], *source_, {name, view},
                                            builder.EmptinessOf(*fields[*known]));
      }
      if (!is_verbatim) term.type = fields[*known]->type();
      names_.push_back(fields[*known]->name());
      terms.push_back(std::move(term));
    }
    schema.columns = arrow::schema(fields);
    for (const std::string& text : options_.key) {
      const auto column = FindName(schema.columns->field_names(), Unquote(text));
      TypePtr type = column && !is_verbatim ? fields[*column]->type() : nullptr;
      if (schema.key)
        type = schema.key->field(static_cast<int>(terms.size() - names_.size()))->type();
      terms.push_back({text, types::View::kWritten, type});
    }
    if (!options_.event_time.empty()) terms.push_back({options_.event_time, types::View::kOrdered});
    columns_.emplace(context, *source_, terms);
    if (schema.key) return;
    const auto key =
        std::span(columns_->schema()->fields()).subspan(names_.size(), options_.key.size());
    keys::RequireComparable(key, "a key");
    schema.key = arrow::schema(arrow::FieldVector(key.begin(), key.end()));
  }

  // Reads `rows`, which lie in the parts from `begin` to `end`, in parallel.
  std::vector<Chunk> Read(const Context& context, const RowSet& rows, std::size_t begin,
                          std::size_t end) const {
    std::vector<std::vector<Chunk>> parts(end - begin);
    ParallelFor(context, parts.size(), [&](std::size_t i, std::size_t /*worker*/) {
      columns_->ReadPart(begin + i, rows, [&](const BatchPtr& batch, auto ids) {
        parts[i].push_back(Split(batch, ids));
      });
    });
    std::vector<Chunk> chunks;
    for (std::vector<Chunk>& part : parts) std::ranges::move(part, std::back_inserter(chunks));
    return chunks;
  }

  std::vector<Chunk> Read(const RowSet& rows, std::span<const apply::RowRun> runs) const {
    std::vector<Chunk> chunks;
    apply::ReadRuns(*columns_, runs, rows, [&](const BatchPtr& batch, RowIds ids) {
      chunks.push_back(Split(batch, ids));
    });
    return chunks;
  }

 private:
  static FieldPtr NewColumn(const SchemaPtr& read, const BatchBuilder& builder) {
    const SchemaPtr schema = io::DescribeNewTable(read, {}).schema;
    if (schema->field(0)->type()->id() == arrow::Type::NA)
      return types::WithUntypedMark(schema->field(0)->WithType(arrow::utf8()));
    return builder.output_ == Format::kDelta
               ? io::AsTableField(schema->field(0), builder.options_.output.path)
               : schema->field(0);
  }

  std::vector<Instant> TimesOf(const ArrayPtr& values, RowIds ids) const {
    try {
      return ToInstants(values, options_.time_unit);
    } catch (const types::ConversionError&) {
      std::vector<Instant> times(ids.size(), kNever);
      types::IsolateBadRows(
          values->length(),
          [&](std::int64_t first, std::int64_t count) {
            std::ranges::copy(ToInstants(values->Slice(first, count), options_.time_unit),
                              times.begin() + first);
          },
          [](const Error& error) { return error.kind() == ErrorKind::kBadInput; },
          [&](std::int64_t position, const Error& error) {
            const std::string problem =
                Str("{} is no event time: {}", format::ValueText(*values, position).value_or(""),
                    error.what());
            if (source_->rejects().Reject(ids[position], problem)) return;
            throw Error(error.kind(),
                        Str("{}: {}", keys::DescribePlace(*source_, ids[position]), problem),
                        error.advice());
          });
      return times;
    }
  }

  Chunk Split(const BatchPtr& batch, RowIds ids) const {
    std::vector<int> columns(names_.size() + options_.key.size());
    std::iota(columns.begin(), columns.end(), 0);
    const auto key = columns.begin() + std::ssize(names_);
    Chunk chunk{Ok(Ok(batch->SelectColumns({columns.begin(), key}))->RenameColumns(names_)),
                Ok(batch->SelectColumns({key, columns.end()}))};
    if (!options_.event_time.empty()) chunk.times = TimesOf(batch->columns().back(), ids);
    chunk.outcomes.assign(ids.size(), RowOutcome::kNew);
    const bool has_nulls = keys::MayHaveNulls(chunk.key->columns());
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (!chunk.times.empty() && chunk.times[i] == kNever)
        chunk.outcomes[i] = RowOutcome::kNullTime;
      if (has_nulls && keys::HasNull(chunk.key->columns(), static_cast<std::int64_t>(i)))
        chunk.outcomes[i] = RowOutcome::kNullKey;
      if (chunk.outcomes[i] == RowOutcome::kNew || options_.quarantine) continue;
      throw Error(ErrorKind::kViolation,
                  Str("{}: {} is NULL", keys::DescribePlace(*source_, ids[i]),
                      chunk.outcomes[i] == RowOutcome::kNullKey
                          ? Str("the key ({})", Join(options_.key))
                          : Str("the event time ({})", options_.event_time)),
                  Msg("divert such rows with `--quarantine`"));
    }
    return chunk;
  }

  const StreamOptions& options_;
  std::shared_ptr<const types::RowSource> source_;
  std::vector<std::string> names_;
  std::optional<keys::Projection> columns_;
};

BatchBuilder::BatchBuilder(const Context& context, const StreamOptions& options, Format output,
                           StreamSchema& schema, bool output_has_defaults)
    : context_(context),
      options_(options),
      output_(output),
      schema_(schema),
      table_with_defaults_(output_has_defaults ? catalog::FindTable(context, options.output.path)
                                               : nullptr),
      is_first_(!schema.columns),
      may_evolve_(options.evolve_schema || is_first_ || output == Format::kJsonl),
      max_bytes_(std::min<std::int64_t>(context.memory_limit_bytes() / 4, 512 << 20)) {}

types::HeldOnlyNull BatchBuilder::EmptinessOf(const arrow::Field& column) const {
  return [this, name = column.name()](std::span<const int> path) {
    const bool has_new_values = std::ranges::any_of(chunks_, [&](const Chunk& chunk) {
      const ArrayPtr values = chunk.values->GetColumnByName(name);
      return values && types::HasValues(values, path);
    });
    // The files of a folder keep their types, and would no longer unite.
    return !has_new_values &&
           (output_ == Format::kDelta
                ? apply::EmptinessIn(
                      context_, io::OpenTableIfPresent(context_, options_.output.path), name)(path)
                : is_first_);
  };
}

void BatchBuilder::Add(Chunk chunk) {
  rows_ += chunk.values->num_rows();
  bytes_ += types::ByteCount(chunk.values) + (2 * types::ByteCount(chunk.key)) +
            (kBytesPerRow * chunk.values->num_rows());
  chunks_.push_back(std::move(chunk));
}

RowId BatchBuilder::AddRows(const io::Input& input, RowId first) {
  const types::RowSource& source = *input.rows;
  if (first >= source.size()) return source.size();
  const Reader reader(*this, input, schema_, may_evolve_);
  types::RejectCollector collector(options_.quarantine.has_value());
  collector.Watch(input.rows);
  const RowSet live = source.LiveRows();
  const std::vector<apply::RowRun> all_runs = apply::RunsInInputOrder(source);
  while (first < source.size() && !IsFull()) {
    // The first rows show how wide they are, and so how many will fit.
    constexpr std::int64_t kFirstRows = 4096;
    const std::int64_t fit =
        rows_ == 0 ? kFirstRows : 1 + (2 * room_bytes() / ((bytes_ / rows_) + 1));
    const RowId end = std::min(source.size(), first + std::min(fit, room_rows()));
    RowSet rows(source.size());
    const std::vector<apply::RowRun> runs = apply::RunsBetween(all_runs, first, end);
    for (const apply::RowRun& run : runs) rows.AddRange(run.first, run.end);
    rows.KeepOnly(live);
    std::vector<Chunk> chunks;
    collector.Run([&] {
      rows = source.rejects().WithoutExcluded(std::move(rows));
      chunks = source.input_order() != nullptr
                   ? reader.Read(rows, runs)
                   : reader.Read(context_, rows, runs.front().part, runs.back().part + 1);
    });
    for (Chunk& chunk : chunks) Add(std::move(chunk));
    for (const apply::RowRun& run : runs)
      AddMalformed(apply::DescribeRejectedRows(context_, source, run.first, run.end));
    first = end;
  }
  return first;
}

void BatchBuilder::AddMalformed(std::vector<types::RejectedRecord> records) {
  rows_ += std::ssize(records);
  std::ranges::move(records, std::back_inserter(malformed_));
}

std::vector<Chunk> BatchBuilder::Parse(io::Input input, const Records& records,
                                       StreamSchema& schema) const {
  const RowSet live = input.rows->LiveRows();
  // Records that are all bad must not give the stream its types.
  if (live.Count() == 0) return {};
  if (input.format == Format::kJsonl) {
    input.rows = apply::WithoutColumnsOfRejects(
        context_, input.rows, schema.columns ? schema.columns->field_names() : options_.key);
  }
  const types::RowSource& source = *input.rows;
  const auto read = [&](bool may_evolve) {
    return Reader(*this, input, schema, may_evolve).Read(context_, live, 0, source.parts().size());
  };
  std::vector<Chunk> chunks;
  try {
    chunks = read(may_evolve_);
  } catch (const NewFieldError&) {
    // The field may be only in records that are bad in another way.
    if (options_.quarantine) read(true);
    throw;
  }
  if (!records.are_messages()) return chunks;
  const std::vector<std::int32_t> partitions = PartitionsOfRows(records, source);
  RowId row = -1;
  for (Chunk& chunk : chunks) {
    while (chunk.partitions.size() < chunk.outcomes.size()) {
      row = live.Next(row + 1);
      chunk.partitions.push_back(partitions[row]);
    }
  }
  return chunks;
}

// The checkpoint holds keys in the encoding of their types, and the files of a folder keep theirs.
Message BatchBuilder::HintFor(const Error& error) const {
  const bool is_fixed =
      output_ != Format::kDelta || std::ranges::any_of(options_.key, [&](const std::string& name) {
        return std::string_view(error.what()).find(Str("column {}:", Quote(Unquote(name), '"'))) !=
               std::string_view::npos;
      });
  return (is_fixed ? types::ForFixedType(error, "start a new checkpoint and output")
                   : types::NamingTable(error, options_.output.path))
      .advice();
}

void BatchBuilder::AddRecords(const Records& records) {
  if (records.items.empty()) return;
  types::RejectCollector collector(options_.quarantine.has_value());
  io::Input input;
  StreamSchema schema;
  std::vector<Chunk> chunks;
  collector.Run([&] {
    try {
      if (!input.rows)
        input = records.Open(context_, options_.source.text, 0, collector.has_quarantine());
      collector.Watch(input.rows);
      schema = schema_;
      chunks = Parse(input, records, schema);
    } catch (Error& error) {
      error = Error(error.kind(), error.message(), HintFor(error));
      throw;
    }
  });
  schema_ = schema;
  for (Chunk& chunk : chunks) Add(std::move(chunk));
  AddMalformed(apply::DescribeRejects(context_, collector));
}

bool BatchBuilder::LastRecordParses(const Records& records) const {
  try {
    records.Open(context_, options_.source.text, records.items.size() - 1, false);
    return true;
  } catch (const types::MalformedRecordError&) {
    return false;
  }
}

BatchPtr ConformTo(const BatchPtr& batch, const SchemaPtr& schema) {
  arrow::FieldVector fields;
  std::vector<ArrayPtr> columns;
  for (const FieldPtr& field : schema->fields()) {
    const int at = batch->schema()->GetFieldIndex(field->name());
    // Text that is written as it came has no type to evolve.
    const bool has_evolved = at >= 0 && !types::IsText(*field->type()) &&
                             !batch->schema()->field(at)->type()->Equals(field->type());
    columns.push_back(at < 0        ? Ok(arrow::MakeArrayOfNull(field->type(), batch->num_rows()))
                      : has_evolved ? types::Convert(batch->column(at), field->type())
                                    : batch->column(at));
    fields.push_back(at < 0 || has_evolved ? field->WithType(columns.back()->type())
                                           : batch->schema()->field(at));
  }
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), batch->num_rows(),
                                  std::move(columns));
}

}  // namespace lakekey::stream
