// The changes that a transaction can ask of a table's definition. See Transaction for each.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "table/schema.h"
#include "types/arrow_fwd.h"

namespace lakekey::table {

class Definition;
using DefinitionPtr = std::shared_ptr<const Definition>;

/// Some settings would need work on old rows, and are refused if the table `has_rows`.
struct PropertyChange {
  std::string key;
  std::optional<std::string> value;  ///< Nothing removes the property.
  bool has_rows = true;
};

struct DeletionVectorSwitch {
  bool enabled = false;
};

struct ColumnAddition {
  FieldPtr field;
};

struct ColumnRetype {
  std::size_t column = 0;
  FieldPtr field;
};

struct ColumnRename {
  std::size_t column = 0;
  std::string name;
};

struct ColumnDrop {
  std::size_t column = 0;
};

struct NotNull {
  std::size_t column = 0;
};

/// Says where the values of a column come from.
struct ColumnOrigin {
  std::size_t column = 0;
  Field::Origin origin = Field::Origin::kGiven;
  std::string expression;
  Identity identity;
};

/// For a table whose rows are all being replaced.
struct SchemaReplacement {
  SchemaPtr schema;
  std::vector<std::string> partition_by;
};

/// Goes back to an earlier definition, except for what must never go backwards.
struct Rollback {
  DefinitionPtr earlier;
};

using Alteration =
    std::variant<PropertyChange, DeletionVectorSwitch, ColumnAddition, ColumnRetype, ColumnRename,
                 ColumnDrop, NotNull, ColumnOrigin, SchemaReplacement, Rollback>;

struct Altered {
  DefinitionPtr definition;
  bool needs_rewrite = false;  ///< Readers could not read the present files under it.
  bool needs_no_rows = false;  ///< It may have been allowed only because the table is empty.
};

}  // namespace lakekey::table
