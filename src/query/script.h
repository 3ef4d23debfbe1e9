#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "query/lake.h"

namespace lakekey::query {

inline constexpr std::size_t kMaxSqlBytes = 4 << 20;

struct ScriptStatement {
  std::string query;
  std::optional<TableName> view;  ///< If the statement is CREATE VIEW, the name for its query.
  std::vector<std::string> columns;
};

/// Divides SQL at its semicolons, and leaves out the statements that hold only comments.
std::vector<ScriptStatement> SplitScript(std::string_view sql, Dialect dialect);

}  // namespace lakekey::query
