#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "query/guard/grain.h"

// What an aggregate must count once, and the SQL that shows whether it does.
namespace lakekey::query {

/// The groups within which aggregates take rows: of a GROUP BY, or a window's partitions.
struct Grouping {
  Place place;
  std::vector<Node> keys;
  std::vector<Node> filters;  ///< From outside the block.
  std::int64_t max_rows = 0;  ///< If not 0, only so many rows are looked at.

  BlockRows Rows() const { return {place, filters, max_rows}; }
  /// Adds the keys to those rows, and returns their names.
  std::vector<std::string> AddKeys(BlockRows& rows) const;
};

/// A term at the grain that carries it, in the rows that lack the `absent`.
struct Measure {
  const Term* term = nullptr;
  Grain grain;
  Relations absent;
  bool is_proven = false;     ///< Keys show that it is in one row at most, whatever the groups are.
  bool is_repeated = false;   ///< Within a group.
  bool is_unchecked = false;  ///< Nobody has looked for repeats within a group.
};

/// An aggregate, or with no `call` a listing of rows, and what it counts.
struct Aggregate {
  const Node* call = nullptr;
  const Grouping* grouping = nullptr;
  Terms terms;
  std::vector<Measure> measures;
};

// Each of these is an expression over the rows `at`, from extra columns that it adds to `rows`.

/// Equal where two rows have the same value of the grain, and NULL where a row has none.
Node IdentityOf(Prober& prober, BlockRows& rows, const Place& at, const Grain& grain);
/// True where the term gives the aggregate something, and the row lacks the `absent`. With no
/// grain, only in the term's own branches of unions.
Node Contributes(Prober& prober, BlockRows& rows, const Place& at, const Measure& measure);
/// The term's value, without its sign. It is NULL where the term's conditions fail.
Node ValueOf(BlockRows& rows, const Place& at, const Term& term);

/// Another function over the same groups or window as the call, and with its FILTER.
Node OverSameRows(const Node& call, const char* function, Node argument, bool is_distinct);
/// CASE WHEN test THEN value END.
Node OnlyIf(Node test, Node value);
Node MakeOperator(const char* symbol, std::vector<Node> operands);

}  // namespace lakekey::query
