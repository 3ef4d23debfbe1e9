#pragma once

// Delta's JSON schema.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "table/schema.h"

namespace lakekey::delta {

// Keys of a field's metadata.
inline constexpr const char* kPhysicalNameKey = "delta.columnMapping.physicalName";
inline constexpr const char* kDefaultKey = "CURRENT_DEFAULT";
inline constexpr const char* kGenerationKey = "delta.generationExpression";
inline constexpr const char* kIdentityStartKey = "delta.identity.start";
inline constexpr const char* kIdentityStepKey = "delta.identity.step";
inline constexpr const char* kIdentityGivenKey = "delta.identity.allowExplicitInsert";
inline constexpr const char* kMarkKey = "delta.identity.highWaterMark";

/// The columns of a schema. Without `mapped`, physical names are the logical ones.
std::vector<table::Field> ParseSchema(std::string_view json, bool mapped, std::string_view file);

/// A schema with more columns, each of the narrowest Delta type that holds its Arrow type.
/// An empty `json` stands for no columns.
std::string AppendColumns(std::string_view json, std::span<const FieldPtr> columns);

/// Gives an id above `max_id`, which it raises, and a physical name to each field without them.
/// `keep_names` is for columns that files already hold under their logical names.
std::string MapColumns(std::string_view json, std::int64_t& max_id, bool keep_names);

struct TypeChange {
  std::string schema_json;
  bool needs_rewrite = false;  ///< Other readers could not read the existing files with it.
};

/// Gives a column the type of `field`. Struct fields that stay keep their metadata. With
/// `may_widen`, a change that the typeWidening feature allows is recorded as that prescribes.
TypeChange ChangeType(std::string_view schema_json, std::size_t column, const FieldPtr& field,
                      bool may_widen);

}  // namespace lakekey::delta
