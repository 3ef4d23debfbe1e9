#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "query/guard/probe.h"

// The closure of functional dependencies: proofs, from keys and equalities, that two rows which
// agree in something are the same row. No data is joined, and "no" means that no proof was found.
namespace lakekey::query {

enum class Evidence : std::uint8_t {
  kProvenKeys,
  kAnyUnique,  ///< Also columns that turn out to be unique, at the cost of reading them.
};

/// What two rows are taken to have in common.
struct Premise {
  Relations present;                                   ///< They share a row of each of these.
  Relations within;                                    ///< Both have a row of each of these.
  Relations absent;                                    ///< Neither has a row of any of these.
  std::map<const Relation*, std::vector<Node>> known;  ///< By block, expressions that agree.
};

class FunctionalDependencies {
 public:
  FunctionalDependencies(Prober& prober, Evidence evidence)
      : prober_(prober), evidence_(evidence) {}

  /// Whether two rows at a place are the same row.
  bool IsOneRow(const Premise& premise, const Place& place);
  /// Whether two joined rows of `block` share their row of `relation`.
  bool Determines(const Premise& premise, const Relation& block, const Relation& relation);
  /// Whether the rows of a SELECT DISTINCT differ also without the DISTINCT.
  bool IsDistinctAnyway(const Relation& block);
  /// Whether these conditions let at most one row of `source` meet given rows of other sources.
  bool MatchesOnce(const Relation& source, const std::vector<Node>& conditions);

  /// What the answers so far have relied on, such as "country (id) is a proven key".
  const std::vector<std::string>& reasons() const { return reasons_; }

 private:
  class Block;

  Prober& prober_;
  Evidence evidence_;
  std::vector<std::string> reasons_;
};

}  // namespace lakekey::query
