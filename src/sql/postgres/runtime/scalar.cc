#include "sql/postgres/runtime/scalar.h"

#include "base/error.h"
#include "sql/duckdb/duckdb_api.h"
#include "sql/postgres/error.h"

namespace lakekey::sql::postgres::scalar {
namespace {

Owned TypeOfVector(Handle vector) {
  return Owned(DUCKDB(vector_get_column_type)(vector), {DUCKDB(destroy_logical_type)});
}

}  // namespace

Source::Source(void* vector)
    : data_(static_cast<const char*>(DUCKDB(vector_get_data)(vector))),
      validity_(DUCKDB(vector_get_validity)(vector)) {
  const Owned type = TypeOfVector(vector);
  type_id_ = DUCKDB(get_type_id)(type.get());
  if (type_id_ == kListId) elements_.emplace_back(DUCKDB(list_vector_get_child)(vector));
  if (type_id_ != kDecimalId) return;
  decimal_width_ = DUCKDB(decimal_width)(type.get());
  decimal_scale_ = DUCKDB(decimal_scale)(type.get());
}

datum::Decimal Source::DecimalAt(std::size_t row) const {
  Require(decimal_width_ > 0, "the argument is a DECIMAL");
  if (decimal_width_ > 18) return {At<__int128>(row), decimal_scale_};
  if (decimal_width_ > 9) return {At<std::int64_t>(row), decimal_scale_};
  return {decimal_width_ > 4 ? At<std::int32_t>(row) : At<std::int16_t>(row), decimal_scale_};
}

Sink::Sink(void* vector) : vector_(vector) {
  const Owned type = TypeOfVector(vector);
  const int id = DUCKDB(get_type_id)(type.get());
  if (id == kListId) children_.emplace_back(DUCKDB(list_vector_get_child)(vector));
  is_struct_ = id == kStructId;
  for (Index i = 0; is_struct_ && i < DUCKDB(struct_type_child_count)(type.get()); ++i) {
    children_.emplace_back(DUCKDB(struct_vector_get_child)(vector, i));
  }
  Refresh();
}

// A list's elements move when it grows.
void Sink::Refresh() {
  data_ = static_cast<char*>(DUCKDB(vector_get_data)(vector_));
  if (!is_struct_) return;
  for (Sink& field : children_) field.Refresh();
}

void Sink::SetText(std::size_t row, std::string_view text) {
  DUCKDB(vector_assign_string_element_len)(vector_, row, text.empty() ? "" : text.data(),
                                           text.size());
}

void Sink::SetNull(std::size_t row) {
  DUCKDB(vector_ensure_validity_writable)(vector_);
  DUCKDB(vector_get_validity)(vector_)[row / 64] &= ~(std::uint64_t{1} << (row % 64));
  if (!is_struct_) return;
  for (Sink& field : children_) field.SetNull(row);
}

std::size_t Sink::SetList(std::size_t row, std::size_t length) {
  const Index first = DUCKDB(list_vector_get_size)(vector_);
  if (DUCKDB(list_vector_reserve)(vector_, first + length) != 0) {
    throw PgError(PgError::kLimit, "an array is too large");
  }
  DUCKDB(list_vector_set_size)(vector_, first + length);
  children_[0].Refresh();
  Set(row, ListEntry{first, length});
  return first;
}

void ThrowNullElement() { throw PgError("22004", "array must not contain nulls"); }

}  // namespace lakekey::sql::postgres::scalar
