#pragma once

// Changes the type of a column in Delta's JSON schema.

#include <cstddef>
#include <string>
#include <string_view>

#include "types/arrow_fwd.h"

namespace lakekey::delta {

struct TypeChange {
  std::string schema_json;
  bool needs_rewrite = false;  ///< Other readers could not read the existing files with it.
};

/// Gives a column the type of `field`. Struct fields that stay keep their metadata. With
/// `may_widen`, a change that the typeWidening feature allows is recorded as that prescribes.
TypeChange ChangeType(std::string_view schema_json, std::size_t column, const FieldPtr& field,
                      bool may_widen);

}  // namespace lakekey::delta
