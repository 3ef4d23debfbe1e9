#include "types/type_hints.h"

#include <string>

#include "base/error.h"
#include "base/text.h"

namespace lakekey::types {

Error NamingTable(const Error& error, std::string_view table) {
  return {error.kind(), error.what(),
          ReplaceAll(error.hint(), "table alter TABLE ", Str("table alter {} ", ShellWord(table)))};
}

Error ForFixedType(const Error& error, std::string_view instead) {
  const std::string hint =
      ReplaceAll(error.hint(), kWidenHint, Str("{} with a wider type in --types", instead));
  const std::string_view start = kRetypeHint.substr(0, kRetypeHint.find("'COLUMN"));
  return {error.kind(), error.what(), ReplaceAll(hint, start, Str("{} with --types ", instead))};
}

std::string NestedHint(const std::string& hint) {
  if (hint.find("'COLUMN=") == std::string::npos) return hint;
  return "fix the value, or keep the whole column as JSON in a new table, with --types "
         "'COLUMN=text'";
}

}  // namespace lakekey::types
