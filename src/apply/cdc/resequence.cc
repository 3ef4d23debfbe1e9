#include "apply/cdc/resequence.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <deque>
#include <numeric>
#include <optional>
#include <unordered_map>

#include "apply/cdc/state.h"
#include "base/arrow_status.h"
#include "base/ranges.h"
#include "keys/encoding.h"
#include "types/batch.h"

namespace lakekey::apply {
namespace {

class Resequencer {
 public:
  Resequencer(const CdcDeclaration& declaration, const BatchPtr& stored, const BatchPtr& arrived)
      : has_partial_events_(declaration.has_partial_events),
        events_(types::Concatenate(stored->schema(), std::array{stored, arrived})),
        first_new_(static_cast<Row>(stored->num_rows())),
        end_(static_cast<Row>(events_->num_rows())),
        key_bytes_(ColumnsNamed(*events_, declaration.key), end_),
        sequence_(ColumnsNamed(*events_, SequenceColumns(*events_->schema()))),
        sequences_(sequence_, end_),
        origins_(events_->GetColumnByName(kOriginColumn)->data()) {
    const arrow::Int64Array arrivals(events_->GetColumnByName(kArrivalColumn)->data());
    const auto order = [&](Row row) { return std::pair(sequences_[row], arrivals.Value(row)); };
    for (Row row = 0; row < first_new_; ++row) {
      Key& key = keys_[key_bytes_[row]];
      if (key.latest != kNone && order(row) < order(key.latest)) continue;
      key = {row, origins_.IsValid(row) ? origins_.GetView(row) : sequences_[row]};
    }
  }

  BatchPtr Move(std::span<const EventRole> roles) {
    for (Row row = first_new_; row < end_; ++row) {
      Key& key = keys_[key_bytes_[row]];
      const EventRole role = roles[row - first_new_];
      const bool reaches = sequences_[row] >= key.origin;
      if (role == EventRole::kRetraction) {
        key.is_retracted = reaches;
        continue;
      }
      const bool replaces =
          role == EventRole::kReplacement && std::exchange(key.is_retracted, false);
      Row at = row;
      if (reaches || replaces) {
        // Events of one sequence share their place, as they do when they are not moved.
        if (sequences_[row] < Bytes(key.latest))
          at = sequences_[row] == key.origin ? key.latest : AddSuccessor(key.latest);
        key.latest = at;
        key.origin = sequences_[row];
      }
      if (replaces) Reset(row, at);
      placed_.push_back({row, at});
    }
    return Assemble();
  }

  BatchPtr MoveAll(const SequenceValue& now) {
    std::vector<Row> rows(end_ - first_new_);
    std::iota(rows.begin(), rows.end(), first_new_);
    std::ranges::stable_sort(rows, {}, [&](Row row) { return sequences_[row]; });
    const Row at_now = Add(now);
    std::unordered_map<std::string_view, Row> first_later;
    for (const Row row : rows) {
      if (sequences_[row] > Bytes(keys_[key_bytes_[row]].latest))
        first_later.try_emplace(key_bytes_[row], row);
    }
    for (const Row row : rows) {
      Key& key = keys_[key_bytes_[row]];
      Row at = row;
      if (sequences_[row] <= Bytes(key.latest))
        at = first_later.try_emplace(key_bytes_[row], at_now).first->second;
      if (key.latest != kNone && !std::exchange(key.is_retracted, true)) Reset(row, at);
      placed_.push_back({row, at});
    }
    return Assemble();
  }

 private:
  // A row of the batch, and as a place also a value of `added_`, numbered from `end_` on.
  using Row = std::int32_t;
  static constexpr Row kNone = -1;

  struct Key {
    Row latest = kNone;
    std::string_view origin;
    bool is_retracted = false;
  };
  struct Placed {
    Row row = 0;
    Row at = 0;
    bool is_reset = false;
  };

  std::string_view Bytes(Row at) const {
    if (at == kNone) return {};
    return at < end_ ? sequences_[at] : added_[at - end_].bytes();
  }

  Row Add(SequenceValue value) {
    added_.push_back(std::move(value));
    return end_ + static_cast<Row>(added_.size()) - 1;
  }

  Row AddSuccessor(Row at) {
    return Add(at < end_ ? SequenceValue(sequence_, at).Successor()
                         : added_[at - end_].Successor());
  }

  // A delete just before a partial event makes it the whole row.
  void Reset(Row row, Row at) {
    if (has_partial_events_) placed_.push_back({row, at, true});
  }

  // The sequence's columns, with a row for each place.
  BatchPtr Places() const {
    arrow::FieldVector fields;
    std::vector<ArrayPtr> added;
    for (const ArrayPtr& column : sequence_) {
      const auto values = Ok(arrow::MakeBuilder(column->type()));
      for (const SequenceValue& value : added_)
        Ok(values->AppendScalar(*value.parts()[added.size()]));
      fields.push_back(arrow::field(SequenceColumn(added.size()), column->type()));
      added.push_back(Ok(values->Finish()));
    }
    const SchemaPtr schema = arrow::schema(fields);
    return types::Concatenate(schema,
                              std::array{types::MakeBatch(schema, end_, sequence_),
                                         types::MakeBatch(schema, std::ssize(added_), added)});
  }

  BatchPtr Assemble() const {
    const arrow::BooleanArray was_deleted(events_->GetColumnByName(kDeletedColumn)->data());
    std::vector<Row> rows;
    std::vector<Row> places;
    arrow::BooleanBuilder deleted;
    arrow::BinaryBuilder origins;
    for (const auto& [row, at, is_reset] : placed_) {
      rows.push_back(row);
      places.push_back(at);
      Ok(deleted.Append(is_reset || was_deleted.Value(row)));
      Ok(at == row ? origins.AppendNull() : origins.Append(sequences_[row]));
    }
    const SchemaPtr& schema = events_->schema();
    std::vector<ArrayPtr> columns = types::TakeRows(events_, rows)->columns();
    const BatchPtr sequence = types::TakeRows(Places(), places);
    for (int i = 0; i < sequence->num_columns(); ++i)
      columns[schema->GetFieldIndex(sequence->column_name(i))] = sequence->column(i);
    columns[schema->GetFieldIndex(kDeletedColumn)] = Ok(deleted.Finish());
    columns[schema->GetFieldIndex(kOriginColumn)] = Ok(origins.Finish());
    return types::MakeBatch(schema, std::ssize(rows), std::move(columns));
  }

  bool has_partial_events_;
  BatchPtr events_;
  Row first_new_;
  Row end_;
  keys::EncodedRows key_bytes_;
  std::vector<ArrayPtr> sequence_;
  keys::EncodedRows sequences_;
  arrow::BinaryArray origins_;
  std::unordered_map<std::string_view, Key> keys_;
  std::deque<SequenceValue> added_;
  std::vector<Placed> placed_;
};

}  // namespace

BatchPtr Resequence(const CdcDeclaration& declaration, const BatchPtr& stored,
                    const BatchPtr& arrived, std::span<const EventRole> roles) {
  const ArrayPtr origins = stored->GetColumnByName(kOriginColumn);
  if ((!origins || origins->null_count() == origins->length()) &&
      !Contains(roles, EventRole::kRetraction)) {
    return arrived;
  }
  return Resequencer(declaration, stored, arrived).Move(roles);
}

BatchPtr ResequenceAll(const CdcDeclaration& declaration, const BatchPtr& stored,
                       const BatchPtr& arrived, const SequenceValue& now) {
  return Resequencer(declaration, stored, arrived).MoveAll(now);
}

}  // namespace lakekey::apply
