#pragma once

#include "apps/audit/table.h"

namespace lakekey::audit {

/// A foreign key, declared or inferred. The columns pair up in order.
struct Link {
  Table* child = nullptr;
  Columns child_columns;
  Table* parent = nullptr;
  Columns parent_columns;
};

/// Counts the orphans and the fan-out of the inner join exactly, without materializing it. Cached
/// while both tables are unchanged. Columns that cannot be compared give only an error.
AuditRelation MeasureJoin(const Link& link);

}  // namespace lakekey::audit
