#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "types/arrow_fwd.h"

namespace lakekey::types {

/// The columns of several files, united by name. One whose types differ takes the narrowest type
/// that holds them all.
class ColumnUnion {
 public:
  static constexpr int kAbsent = -1;

  /// Adds a file's columns. Returns the file's field for each united column so far, or kAbsent.
  std::vector<int> Add(const arrow::Schema& schema, const std::string& file);
  /// After the last file, extends such a list to all columns, and lets those it lacks be NULL.
  void Complete(std::vector<int>& field_of_column);

  const std::vector<std::string>& names() const { return names_; }
  /// A column's field, with `type` if that is set. It must be, where no type holds every file's.
  FieldPtr FieldAs(std::size_t column, const TypePtr& type) const;

 private:
  void Widen(std::size_t column, const arrow::Field& field, const std::string& file);

  std::vector<std::string> names_;
  std::vector<FieldPtr> fields_;
  std::map<std::size_t, std::string> type_conflicts_;  // By column.
};

}  // namespace lakekey::types
