#include "apps/stream/batch_builder.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "apply/evolution.h"
#include "base/arrow_status.h"
#include "base/error.h"
#include "base/packing.h"
#include "base/tasks.h"
#include "base/text.h"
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

bool IsRecordError(const Error& error) {
  return dynamic_cast<const NewFieldError*>(&error) == nullptr &&
         (error.kind() == ErrorKind::kBadInput || error.kind() == ErrorKind::kViolation ||
          error.kind() == ErrorKind::kLimit);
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

    // A record that leaves a field out has NULL there.
    std::map<std::string, keys::Computed> lacking;
    arrow::FieldVector fields = schema.columns ? schema.columns->fields() : arrow::FieldVector();
    for (const FieldPtr& field : fields) {
      if (!FindName(input.rows->column_names(), field->name()))
        lacking[field->name()] = keys::Constant(Ok(arrow::MakeArrayOfNull(field->type(), 1)));
    }
    source_ = lacking.empty() ? input.rows : keys::WithColumns(context, input.rows, lacking);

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
        fields.push_back(
            NewColumn(keys::Projection(context, *source_, {term}).schema(), builder.output_));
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

 private:
  static FieldPtr NewColumn(const SchemaPtr& read, Format output) {
    const SchemaPtr schema = io::DescribeNewTable(read, {}).schema;
    if (schema->field(0)->type()->id() == arrow::Type::NA)
      return types::WithUntypedMark(schema->field(0)->WithType(arrow::utf8()));
    return output == Format::kDelta ? io::AsTableField(schema->field(0)) : schema->field(0);
  }

  Chunk Split(const BatchPtr& batch, RowIds ids) const {
    std::vector<int> columns(names_.size() + options_.key.size());
    std::iota(columns.begin(), columns.end(), 0);
    const auto key = columns.begin() + std::ssize(names_);
    Chunk chunk{Ok(Ok(batch->SelectColumns({columns.begin(), key}))->RenameColumns(names_)),
                Ok(batch->SelectColumns({key, columns.end()}))};
    try {
      if (!options_.event_time.empty())
        chunk.times = ToInstants(batch->columns().back(), options_.time_unit);
    } catch (const types::ConversionError& error) {
      throw Error(
          error.kind(),
          Str("{}: {} is no event time: {}", keys::DescribePlace(*source_, ids[error.position()]),
              format::ValueText(*batch->columns().back(), error.position()).value_or(""),
              error.what()),
          error.advice());
    }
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
                           StreamSchema& schema)
    : context_(context),
      options_(options),
      output_(output),
      schema_(schema),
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
  const RowSet live = source.LiveRows();
  while (first < source.size() && !IsFull()) {
    // The first rows show how wide they are, and so how many will fit.
    constexpr std::int64_t kFirstRows = 4096;
    const std::int64_t fit =
        rows_ == 0 ? kFirstRows : 1 + (2 * room_bytes() / ((bytes_ / rows_) + 1));
    const RowId end = std::min(source.size(), first + std::min(fit, room_rows()));
    RowSet rows(source.size());
    rows.AddRange(first, end);
    rows.KeepOnly(live);
    for (Chunk& chunk :
         reader.Read(context_, rows, source.PartOf(first), source.PartOf(end - 1) + 1))
      Add(std::move(chunk));
    first = end;
  }
  return first;
}

std::vector<Chunk> BatchBuilder::Parse(const Records& records, std::span<const std::size_t> chosen,
                                       StreamSchema& schema, bool is_trial) const {
  const io::Input input = records.Open(context_, options_.source.text, chosen);
  const types::RowSource& source = *input.rows;
  if (records.are_messages() && source.size() != std::ssize(chosen)) {
    throw Error(ErrorKind::kBadInput, "it is not a JSON object", "send one object in each message");
  }
  // Until the stream has a schema, a trial can check only the syntax of the records.
  if (source.size() == 0 || (is_trial && !schema.key)) {
    keys::Projection(context_, source, keys::AllColumns(source, types::View::kWritten))
        .ForEach(source.LiveRows(), "reading", [](const auto&, auto) {});
    return {};
  }
  const Reader reader(*this, input, schema, may_evolve_ || is_trial);
  std::vector<Chunk> chunks = reader.Read(context_, source.LiveRows(), 0, source.parts().size());
  auto record = chosen.begin();
  for (Chunk& chunk : chunks) {
    while (records.are_messages() && chunk.partitions.size() < chunk.outcomes.size())
      chunk.partitions.push_back(records.items[*record++].partition);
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

// Bisects a set of records that cannot be parsed, down to the malformed ones.
void BatchBuilder::IsolateMalformed(const Records& records, std::span<const std::size_t> chosen,
                                    std::vector<std::size_t>& good) {
  try {
    StreamSchema trial = schema_;
    Parse(records, chosen, trial, true);
    good.insert(good.end(), chosen.begin(), chosen.end());
    return;
  } catch (const Error& error) {
    if (!IsRecordError(error)) throw;
    if (chosen.size() == 1) {
      // The parser counted lines from the start of what it was given.
      std::string_view problem = error.what();
      if (problem.starts_with(records.name)) {
        problem.remove_prefix(records.name.size());
        const std::size_t number = std::min(problem.find_first_of("0123456789"), problem.size());
        if (problem.substr(0, number).ends_with("line ")) problem.remove_prefix(number);
        problem.remove_prefix(std::min(problem.size(), problem.find_first_not_of("0123456789")));
        problem.remove_prefix(std::min(problem.size(), problem.find_first_not_of(",: ")));
      }
      const std::string message = Str("{}: {}", records.Place(chosen.front()), problem);
      if (!options_.quarantine) {
        const Message hint = HintFor(error);
        throw Error(error.kind(), message,
                    error.kind() == ErrorKind::kViolation
                        ? hint
                        : hint + Msg("; or divert such records with `--quarantine`"));
      }
      malformed_.push_back({std::string(records.Bytes(chosen.front())), message});
      ++rows_;
      return;
    }
  }
  IsolateMalformed(records, chosen.first(chosen.size() / 2), good);
  IsolateMalformed(records, chosen.subspan(chosen.size() / 2), good);
}

void BatchBuilder::AddRecords(const Records& records) {
  std::vector<std::size_t> chosen(records.items.size());
  std::iota(chosen.begin(), chosen.end(), 0);
  // The first round drops records with bad syntax, which lets a first batch infer its schema. The
  // second drops the records that do not fit that schema.
  for (int round = 0; !chosen.empty(); ++round) {
    StreamSchema schema = schema_;
    try {
      for (Chunk& chunk : Parse(records, chosen, schema, false)) Add(std::move(chunk));
      schema_ = schema;
      return;
    } catch (const Error& error) {
      if (!IsRecordError(error) || round == 2) throw;
      if (!schema_.key && schema.key && round == 1) schema_ = schema;
    }
    const std::vector<std::size_t> suspects = std::exchange(chosen, {});
    IsolateMalformed(records, suspects, chosen);
  }
}

bool BatchBuilder::LastRecordParses(const Records& records) const {
  try {
    StreamSchema none;
    Parse(records, std::array{records.items.size() - 1}, none, true);
    return true;
  } catch (const Error& error) {
    if (!IsRecordError(error)) throw;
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
