#pragma once

#include <optional>
#include <string>
#include <vector>

#include "query/passes.h"

namespace lakekey::query {

struct NamedValue {
  std::string name;
  Node value;
};

/// The names that an expression can use, by DuckDB's rules.
struct Scope {
  const Scope* outer = nullptr;
  Relations sources;
  std::vector<NamedValue> columns;  ///< In the order of `*`, with those of USING once.
  std::vector<NamedValue> aliases;  ///< Of the select list.

  static Scope Of(const Relation& source, const Scope* outer);
  /// The scope of a join. It adds the conditions that USING or NATURAL stand for to `join`.
  static Scope Joined(Scope left, const Scope& right, const Node& item, From& join);

  /// What a dotted name stands for, in this scope or one around it.
  std::optional<Node> Find(const std::vector<std::string>& parts) const;
  /// The column #number.
  Node At(std::int64_t number) const;
  /// The columns of a `*`, before its REPLACE list is applied.
  std::vector<NamedValue> Expand(const Node& star) const;
};

const NamedValue* FindValue(const std::vector<NamedValue>& values, std::string_view name);

}  // namespace lakekey::query
