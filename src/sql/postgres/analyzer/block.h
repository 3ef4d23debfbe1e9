#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "sql/postgres/environment.h"

namespace lakekey::sql::postgres {

struct OutputColumn {
  std::string name;
  Value value;
};

struct Ordering {
  std::size_t item;
  bool is_descending = false;
  bool nulls_first = false;
};

/// A translated SELECT that is not yet text, so that its columns can still be converted.
struct Block {
  std::string with;  ///< The WITH clause and a space, or empty.
  /// The first `width` are the query's columns. The others are only sorted or made distinct by.
  std::vector<OutputColumn> items;
  std::size_t width = 0;
  std::string body;  ///< From " FROM" to the end of HAVING or QUALIFY.
  bool is_distinct = false;
  std::vector<std::size_t> distinct_on;
  std::vector<Ordering> order;
  std::string limit;  ///< " LIMIT ... OFFSET ...", or empty.
  /// Of a block that Over made: the query, and the SQL of this one while it adds nothing to that.
  std::string inner;
  std::string unchanged;

  /// Selects all columns of a query, whose layout Render gave for `columns`.
  static Block Over(std::string query, const std::vector<OutputColumn>& columns);

  /// The SQL. It has a column for each of the first `width` items, and after them one for each
  /// display scale of those.
  std::string Render() const;
  /// Makes this a plain SELECT from what it was, with the same items in the same order.
  void Wrap();
  /// Wraps it if its rows or their order depend on the items as they are.
  void Loosen();
  /// Gives type text to columns that are still unknown.
  void ResolveUnknowns(Environment& environment);
  /// The first `width` items.
  std::vector<OutputColumn> Columns() const;
};

/// The columns of a rendered query, as a FROM item with this alias gives them.
struct Exposure {
  std::vector<OutputColumn> columns;
  std::string name_list;  ///< Such as ("a", "b"), to follow the alias.
};

Exposure Expose(const std::string& alias, const std::vector<OutputColumn>& columns);

/// Gives names that differ from each other in more than case, as DuckDB needs.
class UniqueNames {
 public:
  std::string Add(const std::string& name);
  bool Has(const std::string& name) const;

 private:
  std::map<std::string, int> suffixes_;  // By each name that is taken, in lower case.
};

}  // namespace lakekey::sql::postgres
