#pragma once

#include <string>

#include "apps/server/mcp/json.h"
#include "apps/server/mcp/tables.h"
#include "base/option_set.h"
#include "lakekey/check.h"
#include "lakekey/profile.h"

// A call to each tool: its arguments, their definitions, and its result. The descriptions are
// written for a model, and a name in a list is never split at its commas.
namespace lakekey::mcp {

struct ListTablesCall {
  std::string containing;

  void Define(OptionSet& set);
  Json Run(const Tables& tables) const;
};

struct DescribeTableCall {
  std::string name;

  void Define(OptionSet& set);
  Json Run(const Tables& tables) const;
};

struct QueryCall {
  std::string sql;
  bool fix = false;
  bool explain = false;

  void Define(OptionSet& set);
  Json Run(const Tables& tables) const;
};

struct CheckCall {
  std::string name;
  CheckOptions options;

  void Define(OptionSet& set);
  Json Run(const Tables& tables) const;
};

struct ProfileCall {
  std::string name;
  ProfileOptions options;
  bool find_keys = true;

  void Define(OptionSet& set);
  Json Run(const Tables& tables);
};

}  // namespace lakekey::mcp
