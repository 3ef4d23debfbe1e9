#pragma once

#include <chrono>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "apps/server/mcp/tables.h"
#include "base/option_set.h"
#include "lakekey/error.h"
#include "lakekey/mcp.h"

// What an assistant can do, and all the words that it reads about that. An outcome is an object
// with either "result" or "error", and the functions that return one do not throw.
namespace lakekey::mcp {

using Json = nlohmann::ordered_json;
using Answerer = std::function<Json(const Tables&)>;

struct Tool {
  std::string name;
  std::string description;
  /// Adds the arguments of one call to the set. The answerer runs once they have been applied.
  Answerer (*prepare)(OptionSet& set);
};

std::vector<Tool> Tools(const McpOptions& options);
std::string Instructions(const McpOptions& options);
/// The tools' definitions, as the protocol lists them.
Json ListTools(const McpOptions& options);

/// The outcome of a call to one of Tools.
Json RunTool(const McpOptions& options, const std::string& name, const Json& arguments);

Json Failed(const Error& error);
/// What the model reads of an outcome that has an error.
std::string DescribeFailure(const Json& outcome);

/// The members "joins" and "joins_complete" of a table's description. Declarations and the names of
/// columns suggest the joins, and the data gives their cardinality. The search ends at the
/// deadline.
Json DescribeJoins(const Tables& tables, const Table& table,
                   std::chrono::steady_clock::time_point deadline);

}  // namespace lakekey::mcp
