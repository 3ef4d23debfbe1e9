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

/// BlockRows in which some relation must not be repeated.
struct UniquenessRequirement {
  const Relation* block = nullptr;
  Stage stage = Stage::kJoined;
  Relations measured;  ///< The largest first.
  bool counts_rows = false;
  Node call;                  ///< The aggregate. Null if the rows are listed.
  Node filter;                ///< If not null, only the rows for which it is true count.
  Node value;                 ///< The aggregate's argument, if that can be had from these rows.
  std::int64_t max_rows = 0;  ///< If not 0, only so many are looked at.

  /// The rows that count among those that lack the `absent`, and SQL that is true for them.
  std::pair<BlockRows, std::string> Select(const Relations& absent) const;
};

/// Says which joins repeat the rows of a relation, through which keys and by how much.
Finding ExplainFanOut(Prober& prober, const UniquenessRequirement& requirement,
                      const Relation& repeated, const Relations& absent);

/// Lines that name the nearest join of a table within `block`, and the keys that it repeats there.
std::string ExplainCopies(Prober& prober, const Relation& table, const Relation& block);

/// "country repeats 2 keys: id=7 (3 rows); id=9 (2 rows)", among some rows of a table.
std::string DescribeRepeats(Workspace& workspace, TableSubset& subset,
                            const std::vector<int>& columns, std::shared_ptr<const RowSet> rows);

/// How to be rid of a table's identical copies.
Message FixCopies(const Workspace& workspace, const LakeTable& table);
/// How to make a declared key true again.
Message RepairDeclaredKey(const LakeTable& table);

}  // namespace lakekey::query
