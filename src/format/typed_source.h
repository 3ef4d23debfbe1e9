#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/context.h"
#include "types/row_source.h"
#include "types/type_names.h"

namespace lakekey::format {

/// A source in which some columns, by their exact names, have other types, as --types gives them.
/// A value that does not fit is an error. It borrows the context.
std::shared_ptr<const types::RowSource> WithTypes(const Context& context,
                                                  std::shared_ptr<const types::RowSource> source,
                                                  std::map<std::string, types::TypeSpec> types);

}  // namespace lakekey::format
