#include "table/definition.h"

#include <algorithm>

#include "base/text.h"

namespace lakekey::table {

bool Definition::IsPartitionedBy(const std::vector<std::string>& terms) const {
  return std::ranges::equal(terms, partition_by(), EqualsIgnoreCase, Unquote);
}

}  // namespace lakekey::table
