#include "io/typed_input.h"

#include <map>
#include <utility>

#include <arrow/type.h>

#include "base/text.h"
#include "format/typed_source.h"
#include "types/type_names.h"

namespace lakekey::io {

Input WithTypes(const Context& context, Input input, const TextOptions& text) {
  if (text.types.empty() || input.IsBlank()) return input;
  const std::vector<std::string>& names = input.rows->column_names();
  std::map<std::string, types::TypeSpec> types;
  for (const auto& [column, type] : text.types) {
    const std::size_t at = RequireName(names, column, input.rows->name());
    const types::TypeSpec typing = types::ParseTypeSpec(type);
    if (!input.snapshot || !input.snapshot->definition()->columns()[at].type->Equals(typing.type))
      types[names[at]] = typing;
  }
  if (types.empty()) return input;
  input.untyped = input.rows;
  input.rows = format::WithTypes(context, input.rows, std::move(types));
  return input;
}

}  // namespace lakekey::io
