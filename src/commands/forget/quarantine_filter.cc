#include "commands/forget/quarantine_filter.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <functional>

#include "apply/quarantine.h"
#include "apply/winners.h"
#include "base/csv_record.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "commands/forget/lake_contents.h"
#include "types/batch.h"
#include "types/text/json.h"
#include "types/text/render.h"
#include "types/text/strings.h"

namespace lakekey::forget {
namespace {

// The values of the members of that name, at any depth of JSON that may be broken or cut off.
std::vector<std::string> MembersNamed(std::string_view record, const std::string& name) {
  const std::string lower = Lower(record);
  const std::string label = Lower(types::JsonString(name));
  std::vector<std::string> values;
  for (std::size_t at = lower.find(label); at < lower.size(); at = lower.find(label, at + 1)) {
    std::string_view rest = Trim(record.substr(at + label.size()));
    if (!rest.starts_with(':')) continue;
    rest = Trim(rest.substr(1));
    if (!rest.starts_with('"')) {
      values.emplace_back(Trim(rest.substr(0, rest.find_first_of(",}]"))));
      continue;
    }
    std::size_t end = 1;
    while (end < rest.size() && rest[end] != '"') end += rest[end] == '\\' ? 2 : 1;
    try {
      values.emplace_back(types::JsonReader().Text(Str("{}\"", rest.substr(0, end))));
    } catch (const Error&) {
      values.emplace_back(rest.substr(1, end - 1));
    }
  }
  return values;
}

KeyTuple FieldsOfLine(std::string_view line) {
  const std::size_t first = line.find_first_of(",;\t|");
  const std::string with_commas = first == std::string_view::npos
                                      ? std::string(line)
                                      : ReplaceAll(std::string(line), line.substr(first, 1), ",");
  std::string_view rest = with_commas;
  if (auto fields = TakeCsvRecord(rest)) return *std::move(fields);
  const std::string unquoted = ReplaceAll(with_commas, "\"", "");
  rest = unquoted;
  return TakeCsvRecord(rest).value_or(KeyTuple());
}

// Empty for a row that has none.
std::vector<std::string> TextsOfColumn(const BatchPtr& batch, const std::string& column) {
  std::vector<std::string> texts(batch->num_rows());
  const ArrayPtr stored = batch->GetColumnByName(column);
  if (!stored) return texts;
  ArrayPtr values = types::Decode(stored);
  if (values->type_id() != arrow::Type::BINARY) values = types::RenderText(values);
  const types::Strings strings(*values);
  for (std::int64_t row = 0; row < strings.size(); ++row) {
    if (!strings.IsNull(row)) texts[row] = strings[row];
  }
  return texts;
}

// The columns that have the prefix, without it.
BatchPtr SideOfMap(const BatchPtr& batch, std::string_view prefix) {
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (int i = 0; i < batch->num_columns(); ++i) {
    if (!batch->column_name(i).starts_with(prefix)) continue;
    columns.push_back(batch->column(i));
    fields.push_back(
        arrow::field(batch->column_name(i).substr(prefix.size()), columns.back()->type()));
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), batch->num_rows(), columns);
}

// Visits the rows that have one of the keys. `places` says where the batch has each of the table's
// `columns`. A quarantine may hold them as text that is spelled in any way.
void ForEachRowWithKey(const BatchPtr& batch, const std::vector<std::optional<std::size_t>>& places,
                       const std::vector<std::string>& columns, const table::Definition& table,
                       const table::KeySet& keys, const std::function<void(std::int32_t)>& visit) {
  if (columns.empty() || Contains(places, std::optional<std::size_t>())) return;
  arrow::FieldVector fields;
  arrow::ArrayVector values;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    values.push_back(batch->column(static_cast<int>(places[i].value())));
    if (const auto at = FindName(table.column_names(), columns[i]))
      values.back() = table::AsKeyOfType(values.back(), table.columns()[*at].type);
    fields.push_back(arrow::field(columns[i], values.back()->type()));
  }
  const auto parts = table::EvaluateKey(
      arrow::RecordBatch::Make(arrow::schema(fields), batch->num_rows(), values), keys.parts);
  if (!parts) return;
  table::ForEachKeyText(*parts, [&](std::int32_t row, std::string_view text) {
    if (keys.texts.contains(text)) visit(row);
  });
}

}  // namespace

QuarantineFilter::QuarantineFilter(const Context& context, std::vector<std::string> columns,
                                   const table::SnapshotPtr& quarantine,
                                   const std::vector<Reached>& reached,
                                   const std::vector<table::SnapshotPtr>& lake)
    : columns_(std::move(columns)), row_columns_(columns_), candidates_(lake) {
  std::erase_if(row_columns_, apply::IsQuarantineColumn);
  if (quarantine) targets_ = apply::CountTargets(*quarantine->definition());
  const auto may_be_target = [&](const table::SnapshotPtr& table) {
    return targets_ == 0 || table == quarantine ||
           apply::IsQuarantineOf(*quarantine->definition(), *table->definition());
  };
  std::erase_if(candidates_, std::not_fn(may_be_target));
  for (const Reached& each : reached) {
    if (!may_be_target(each.table)) continue;
    // The user has named the quarantine itself.
    if (each.table == quarantine) targets_ = 1;
    for (const table::KeySet& keys : each.filter.keys()) {
      keys_.push_back(keys);
      tables_of_keys_.push_back(each.table);
      columns_of_keys_.push_back(
          apply::ColumnsBehind(context, each.table->definition(), keys.parts));
    }
  }
  texts_ = std::make_unique<apply::TextSearch>(keys_);
}

QuarantineFilter::Verdict QuarantineFilter::JudgeRecord(std::string_view record,
                                                        const table::KeySet& keys) const {
  const auto is_key = [&](const KeyTuple& parts) {
    return keys.texts.contains(table::JoinKeyText(parts));
  };
  if (Trim(record).starts_with('{') || Trim(record).starts_with('[')) {
    // Debezium's events have a row before and one after.
    const auto members = Map(keys.parts, std::bind_front(MembersNamed, record));
    for (std::size_t i = 0; i < members.front().size(); ++i) {
      const KeyTuple parts = Map(members, [&](const std::vector<std::string>& values) {
        return values.empty() ? std::nullopt
                              : std::optional(values[std::min(i, values.size() - 1)]);
      });
      if (is_key(parts)) return Verdict::kMatch;
    }
    return Verdict::kOther;
  }
  // A line has no names, and may have too many fields or too few.
  const KeyTuple fields = FieldsOfLine(record);
  const KeyTuple in_place = Map(keys.parts, [&](const std::string& part) {
    const auto at = FindName(row_columns_, part);
    return at && *at < fields.size() ? fields[*at] : std::nullopt;
  });
  if (is_key(in_place)) return Verdict::kMatch;
  const bool is_among_fields = std::ranges::any_of(keys.texts, [&](const std::string& text) {
    return std::ranges::all_of(table::SplitKeyText(text),
                               [&](const auto& part) { return Contains(fields, part); });
  });
  return is_among_fields ? Verdict::kDoubtful : Verdict::kOther;
}

QuarantineFilter::Verdict QuarantineFilter::JudgeOrigin(const BatchPtr& batch, std::int64_t row,
                                                        std::string_view record,
                                                        const table::Snapshot& table) const {
  if (targets_ == 1) return Verdict::kMatch;
  const auto has_column = [&](const std::string& name) {
    const auto at = FindName(batch->schema()->field_names(), name);
    // Where several tables share the quarantine, its columns are those of all.
    return name.starts_with("__") || !MembersNamed(record, name).empty() ||
           (at && (targets_ == 0 || batch->column(static_cast<int>(*at))->IsValid(row)));
  };
  const auto fits = [&](const table::Snapshot& candidate) {
    return std::ranges::all_of(candidate.definition()->column_names(), has_column);
  };
  const std::vector<std::string>& own = table.definition()->column_names();
  const bool fits_other = std::ranges::any_of(candidates_, [&](const table::SnapshotPtr& other) {
    const std::vector<std::string>& theirs = other->definition()->column_names();
    const bool is_narrower = theirs.size() < own.size() && HasNames(own, theirs);
    return other->definition()->id() != table.definition()->id() && !is_narrower && fits(*other);
  });
  if (fits(table) == fits_other) return Verdict::kDoubtful;
  return fits_other ? Verdict::kOther : Verdict::kMatch;
}

std::vector<QuarantineFilter::Verdict> QuarantineFilter::Judge(const BatchPtr& batch) const {
  if (!IsLoserMap(columns_)) return JudgeRows(batch);
  std::vector<Verdict> verdicts = JudgeRows(SideOfMap(batch, apply::kLoserPrefix));
  std::ranges::transform(verdicts, JudgeRows(SideOfMap(batch, apply::kWinnerPrefix)),
                         verdicts.begin(), std::ranges::max);
  return verdicts;
}

std::vector<QuarantineFilter::Verdict> QuarantineFilter::JudgeRows(const BatchPtr& batch) const {
  const std::vector<std::string> names = batch->schema()->field_names();
  std::vector<Verdict> verdicts(batch->num_rows(), Verdict::kOther);
  std::vector<std::string> records(verdicts.size());
  const SchemaPtr record_columns = apply::RecordColumns();
  for (const FieldPtr& field : record_columns->fields()) {
    const std::vector<std::string> texts = TextsOfColumn(batch, field->name());
    for (std::size_t row = 0; row < texts.size(); ++row) {
      if (texts_->Finds(texts[row])) verdicts[row] = Verdict::kMatch;
      // The error comes first, and then the record as text or as bytes.
      if (!texts[row].empty()) records[row] = texts[row];
    }
  }
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    const auto note = [&](std::int64_t row, Verdict verdict) {
      if (verdict == Verdict::kOther) return;
      verdict = std::min(verdict, JudgeOrigin(batch, row, records[row], *tables_of_keys_[i]));
      verdicts[row] = std::max(verdicts[row], verdict);
    };
    const table::Definition& table = *tables_of_keys_[i]->definition();
    const std::vector<std::string>& columns = columns_of_keys_[i];
    const auto places =
        Map(columns, [&](const std::string& name) { return FindName(names, name); });
    ForEachRowWithKey(batch, places, columns, table, keys_[i],
                      [&](std::int32_t row) { note(row, Verdict::kMatch); });
    // The table may have renamed a column since, so any that it lacks may be that one.
    const auto is_shared = [&](const std::string& name) {
      return FindName(names, name).has_value();
    };
    const bool may_be_its_own =
        targets_ > 0 ||
        std::ranges::count_if(table.column_names(), is_shared) + 1 >= std::ssize(table.columns());
    for (std::size_t part = 0; may_be_its_own && part < columns.size(); ++part) {
      const ArrayPtr own = places[part] ? batch->column(static_cast<int>(*places[part])) : nullptr;
      if (own && own->null_count() == 0) continue;
      for (std::size_t other = 0; other < names.size(); ++other) {
        if (apply::IsQuarantineColumn(names[other]) || FindName(table.column_names(), names[other]))
          continue;
        auto guessed = places;
        guessed[part] = other;
        ForEachRowWithKey(batch, guessed, columns, table, keys_[i], [&](std::int32_t row) {
          if (!own || own->IsNull(row)) note(row, Verdict::kDoubtful);
        });
      }
    }
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      if (!records[row].empty()) note(row, JudgeRecord(records[row], keys_[i]));
    }
  }
  return verdicts;
}

std::vector<std::int32_t> QuarantineFilter::Match(const BatchPtr& batch) const {
  const std::vector<Verdict> verdicts = Judge(batch);
  std::vector<std::int32_t> rows;
  for (std::int32_t row = 0; row < std::ssize(verdicts); ++row) {
    if (verdicts[row] == Verdict::kMatch) rows.push_back(row);
  }
  return rows;
}

}  // namespace lakekey::forget
