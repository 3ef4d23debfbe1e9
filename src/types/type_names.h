#pragma once

#include <string>
#include <string_view>

#include "types/text/parse.h"

namespace lakekey::types {

/// How to read a column of text.
struct TypeSpec {
  TypePtr type;
  Spelling spelling;

  /// Whether only lenient type inference can tell how the values are spelled.
  bool NeedsInference() const;
};

/// The type that a SQL name such as "bigint", "decimal(10,2)" or "date[]" stands for.
TypePtr ParseTypeName(std::string_view name);

/// The name that --types has for the type, or else Arrow's.
std::string SqlTypeName(const arrow::DataType& type);

/// A value of --types: a type's name, and perhaps words such as "day-first" or "truncate".
TypeSpec ParseTypeSpec(std::string_view text);

}  // namespace lakekey::types
