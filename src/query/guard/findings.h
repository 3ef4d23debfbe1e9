#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "query/guard/probe.h"

namespace lakekey::query {

struct Finding {
  enum class Level : std::uint8_t {
    kNote,       ///< Only ever a warning.
    kUncertain,  ///< A warning, or a refusal if the options are strict.
    kRefusal,
  };

  Level level = Level::kRefusal;
  std::string message;
  Message hint;
  std::vector<TableRef*> offenders;  ///< The tables whose identical copies may be the cause.
};

Finding CannotAnalyse(const std::string& why);
std::string WhyFailed(const sql::SqlError& error);

/// Finds fan-out: where joins repeat rows that an aggregate takes, and the joins that are
/// many-to-many.
std::vector<Finding> FindFanOut(Prober& prober);

/// Finds the declared keys that are violated, and whether their duplicates can change the answer.
std::vector<Finding> FindViolatedKeys(Prober& prober);

/// The same for a table in a query that lakekey cannot follow.
Finding DescribeViolatedKey(Workspace& workspace, TableSubset& subset, Finding::Level level,
                            const std::string& effect);

}  // namespace lakekey::query
