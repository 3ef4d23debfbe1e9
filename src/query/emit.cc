#include "query/emit.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "query/spool.h"
#include "sql/duckdb/parser.h"
#include "sql/lexer.h"

namespace lakekey::query {
namespace {

using Kind = Relation::Kind;
using Extras = std::vector<const ExtraColumn*>;

constexpr const char* kRowIdColumn = "lakekey_id";

std::string ExtraName(const BlockRows& rows, const ExtraColumn& extra) {
  return Str("lakekey_{}{}", extra.value ? "value" : "row", &extra - rows.extras.data() + 1);
}

Node SelectAll(Node from) { return sql::MakeSelect({Node{NodeKind::kStar}}, std::move(from)); }

Node SelectFrom(std::vector<Node> items, Node query) {
  return sql::MakeSelect(std::move(items), sql::MakeDerivedTable(std::move(query), "q"));
}

Node Least(Node value) { return sql::MakeCall("min", {std::move(value)}); }

// How a block reads the extra column of a relation within it: by name, or by a scalar subquery.
Node ExtraIn(const Relation& block, const Relation& within, std::string name) {
  const Relation* part = block.PartWith(within);
  if (part == nullptr || part->role != Relation::Role::kSubquery) return sql::MakeName({name});
  return {.kind = NodeKind::kScalarSubquery, .name = std::move(name), .relation = part->id};
}

class Emitter {
 public:
  Emitter(const Model& model, sql::Connection& connection, const BlockRows& rows,
          const EmitOptions& options)
      : model_(model), connection_(connection), rows_(rows), options_(options) {
    for (const Relation& relation : model.relations()) {
      if (options.is_for_user && relation.is_live) ++alias_uses_[Lower(relation.alias)];
    }
  }

  Node Run() {
    const auto [block, stage] = rows_.place;
    if (stage != Stage::kOutput) return Select(*block, stage, ExtrasOf(*block));
    Node query = Query(*block);
    const bool picks_rows = block->limit || !block->distinct_on.empty();
    if (!ExtrasOf(*block).empty() && !picks_rows) {
      std::erase_if(query.parts[Part::kModifiers],
                    [](const Node& modifier) { return modifier.kind == NodeKind::kOrderBy; });
    }
    return query;
  }

 private:
  std::string Alias(const Relation& relation) const {
    if (!options_.is_for_user || relation.alias.empty()) {
      return Str("s{}", relation.id - options_.first_id);
    }
    const bool is_unique = alias_uses_.at(Lower(relation.alias)) == 1;
    return is_unique ? relation.alias : Str("{}_{}", relation.alias, relation.id);
  }

  const std::vector<std::string>& Names(const Relation& relation) {
    if (relation.role == Relation::Role::kBranch) return Names(*relation.parent);
    std::vector<std::string>& names = names_[&relation];
    if (!names.empty()) return names;
    for (const std::string& name : relation.columns) {
      names.push_back(name.empty() ? Str("c{}", names.size()) : name);
    }
    return names = DistinctNames(std::move(names));
  }

  std::vector<Node> OwnColumns(const Relation& relation) {
    return Map(Names(relation), [](const std::string& name) { return sql::MakeName({name}); });
  }

  Node NameOf(const ExtraColumn* extra) const { return sql::MakeName({ExtraName(rows_, *extra)}); }

  Node As(const ExtraColumn* extra, Node value) const {
    return sql::Aliased(std::move(value), ExtraName(rows_, *extra));
  }

  // The extra columns that a relation's rows have.
  Extras ExtrasOf(const Relation& relation) const {
    Extras extras;
    for (const ExtraColumn& extra : rows_.extras) {
      const bool has_it = relation.Contains(*extra.of.block) ||
                          (extra.carrier != nullptr && relation.Contains(*extra.carrier));
      if (has_it && (extra.until == nullptr || extra.until->PartWith(relation) != nullptr)) {
        extras.push_back(&extra);
      }
    }
    return extras;
  }

  Node Expression(const Relation& block, Node part) {
    Resolve(block, part);
    return part;
  }

  void Resolve(const Relation& block, Node& part) {
    for (const Replacement& replacement : rows_.replacements) {
      if (replacement.block != &block || *replacement.call != part) continue;
      part = sql::Aliased(replacement.value, part.alias);
      break;
    }
    if (const auto use = model_.ColumnIn(part)) {
      part.names[0] = Alias(*use->relation);
      part.names[1] = Names(*use->relation)[use->column];
    }
    if (part.IsCall()) part.names.clear();
    if (const Relation* inner = model_.AsSubquery(part))
      part.Set(Part::kQuery, Subquery(*inner, std::exchange(part.name, "")));
    sql::ForEachSubexpression(part, [&](Node& child) { Resolve(block, child); });
  }

  // Within an expression, a query has either its own columns or the extra column that is named.
  Node Subquery(const Relation& inner, const std::string& extra) {
    if (ExtrasOf(inner).empty()) return Query(inner);
    return SelectFrom(extra.empty() ? OwnColumns(inner) : std::vector{sql::MakeName({extra})},
                      Query(inner));
  }

  Node RowNumber() { return sql::Fill(connection_, "row_number() OVER ()", {}); }

  Node Query(const Relation& relation) {
    Extras extras = ExtrasOf(relation);
    std::vector<Node> items = {Node{NodeKind::kStar}};
    const bool is_table = relation.kind == Kind::kTable;
    std::erase_if(extras, [&](const ExtraColumn* extra) {
      if (extra->of.block != &relation || (extra->value && !is_table)) return false;
      const bool has_id = is_table && !options_.is_for_user;
      Node value = has_id ? sql::MakeName({kRowIdColumn}) : RowNumber();
      items.push_back(As(extra, extra->value ? Expression(relation, extra->value) : value));
      return true;
    });
    if (is_table) return sql::MakeSelect(std::move(items), Table(relation));
    Node query =
        relation.kind == Kind::kOpaque ? Opaque(relation, extras) : Block(relation, extras);
    return items.size() == 1 ? std::move(query) : SelectFrom(std::move(items), std::move(query));
  }

  Node Block(const Relation& relation, const Extras& extras) {
    const bool merges = relation.is_distinct && !extras.empty();
    Node query = relation.kind == Kind::kSelect ? Select(relation, Stage::kOutput, extras)
                                                : SetOperation(relation, extras);
    Node orders = Expression(relation, sql::MakeNode(NodeKind::kOrderBy, relation.orders));
    if (merges) {
      std::vector<Node> items = OwnColumns(relation);
      for (const ExtraColumn* extra : extras) items.push_back(As(extra, Least(NameOf(extra))));
      query = SelectFrom(std::move(items), std::move(query));
      query.has_all = true;
      std::erase_if(orders.operands, [](const Node& order) { return !order[0].IsConstant(); });
    }
    std::vector<Node>& modifiers = query.parts[Part::kModifiers];
    if ((relation.is_distinct && !merges && relation.kind == Kind::kSelect) ||
        !relation.distinct_on.empty()) {
      modifiers.push_back(
          Expression(relation, sql::MakeNode(NodeKind::kDistinct, relation.distinct_on)));
    }
    if (!orders.operands.empty()) modifiers.push_back(std::move(orders));
    if (relation.limit) modifiers.push_back(Expression(relation, relation.limit));
    return query;
  }

  Node Table(const Relation& table) {
    const TableRef& ref = *table.ref;
    Node item{.kind = NodeKind::kTable, .schema = kOwnSchema, .names = Names(table)};
    if (options_.is_for_user) {
      const std::string at = ref.version ? Str(" AT (VERSION => {})", *ref.version) : "";
      item = sql::ParseQuery(connection_, Str("FROM {}{}", ref.table->name(), at)).Get(Part::kFrom);
      if (Names(table) != ref.table->columns()) item.names = Names(table);
    } else {
      const auto other = rows_.subsets.find(&table);
      item.name = (other == rows_.subsets.end() ? *ref.subset : *other->second).View();
      item.names.emplace_back(kRowIdColumn);
    }
    return sql::Aliased(std::move(item), Alias(table));
  }

  std::string RecursionName(const Relation& recursion) const { return Alias(recursion) + "_rows"; }

  Node Opaque(const Relation& relation, const Extras& extras) {
    const Relation* recursion = relation.recursion;
    Node rows;
    if (recursion == nullptr) {
      rows = SelectAll(Expression(relation, relation.node));
    } else if (open_recursions_.contains(recursion)) {
      rows = sql::MakeSelect(OwnColumns(*recursion),
                             {.kind = NodeKind::kTable, .name = RecursionName(*recursion)});
      for (const ExtraColumn* extra : extras) rows.parts[Part::kItems].push_back(NameOf(extra));
    } else {
      // A step on its own reads the rows of all rounds at once.
      rows = Emitter(model_, connection_, {{recursion}}, options_).Run();
    }
    Node item = sql::MakeDerivedTable(std::move(rows), "q");
    item.names = Names(relation);
    return SelectAll(std::move(item));
  }

  // A branch with the extra columns of its set operation, which are NULL if they are another's.
  Node Branch(const Relation& branch, const Extras& extras) {
    if (extras.empty()) return Query(branch);
    const Extras own = ExtrasOf(branch);
    std::vector<Node> items = OwnColumns(branch);
    for (const ExtraColumn* extra : extras) {
      items.push_back(As(extra, Contains(own, extra) ? NameOf(extra) : Node{NodeKind::kNull}));
    }
    return SelectFrom(std::move(items), Query(branch));
  }

  Node SetOperation(const Relation& relation, const Extras& extras) {
    if (relation.kind == Kind::kComparison && !extras.empty()) return RowsKept(relation, extras);
    if (relation.is_recursive) open_recursions_.insert(&relation);
    Node node{.kind = relation.node.kind, .has_all = !relation.is_distinct};
    for (const Relation* branch : relation.parts) node.operands.push_back(Branch(*branch, extras));
    if (!relation.is_recursive) return node;
    node.kind = NodeKind::kRecursive;
    node.name = RecursionName(relation);
    Node with{.kind = NodeKind::kCommonTable, .name = node.name};
    Node query = SelectAll({.kind = NodeKind::kTable, .name = node.name});
    with.Set(Part::kQuery, std::move(node));
    query.Set(Part::kWith, std::move(with));
    return query;
  }

  // The rows on the left of an INTERSECT or EXCEPT that are in its result.
  Node RowsKept(const Relation& relation, const Extras& extras) {
    const auto names = Map(Names(relation), [](const auto& name) { return sql::QuoteName(name); });
    const auto tests = Map(names, [](const std::string& name) {
      return Str("lefts.{0} IS NOT DISTINCT FROM kept.{0}", name);
    });
    const std::string pattern =
        Str("SELECT lefts.* EXCLUDE (lakekey_nth) FROM "
            "(SELECT *, row_number() OVER (PARTITION BY {0}) AS lakekey_nth FROM _1) lefts JOIN "
            "(SELECT *, row_number() OVER (PARTITION BY {0}) AS lakekey_nth FROM _2) kept "
            "ON {1} AND lefts.lakekey_nth = kept.lakekey_nth",
            Join(names), Join(tests, " AND "));
    Node both{.kind = relation.node.kind, .has_all = !relation.is_distinct};
    for (const Relation* branch : relation.parts) {
      both.operands.push_back(SelectFrom(OwnColumns(relation), Query(*branch)));
    }
    return sql::Fill(connection_, pattern, {Branch(*relation.parts[0], extras), both});
  }

  std::vector<Node> Items(const Relation& block) {
    // Columns that are only reached by name can be left out.
    const bool has_positions = block.role != Relation::Role::kSource || !block.orders.empty() ||
                               !block.distinct_on.empty() || !Contains(block.needed, true);
    std::vector<Node> items;
    for (std::size_t i = 0; i < block.items.size(); ++i) {
      Node item{NodeKind::kNull};
      if (block.needed[i]) {
        item = Expression(block, block.items[i]);
      } else if (block.is_grouped && block.groups.empty()) {
        item = Least(item);  // Without an aggregate, the block would no longer make one row.
      } else if (!has_positions) {
        continue;
      }
      items.push_back(sql::Aliased(std::move(item), Names(block)[i]));
    }
    return items;
  }

  Node Select(const Relation& block, Stage stage, const Extras& extras) {
    const bool groups = Place{&block, stage}.IsGrouped();
    std::vector<Node> items = stage == Stage::kOutput ? Items(block) : std::vector<Node>();
    for (const ExtraColumn* extra : extras) {
      const bool is_own = extra->of.block == &block;
      Node value =
          Expression(block, is_own ? extra->value
                                   : ExtraIn(block, *extra->of.block, ExtraName(rows_, *extra)));
      if (groups && !(is_own && extra->of.IsGrouped())) value = Least(std::move(value));
      items.push_back(As(extra, std::move(value)));
    }
    if (items.empty()) items.push_back(Node{NodeKind::kNull});
    Node node = sql::MakeSelect(std::move(items),
                                block.from ? Source(block, *block.from) : Node{NodeKind::kNoTable});
    std::vector<Node> where = block.where;
    if (&block == rows_.place.block) std::ranges::copy(rows_.filters, std::back_inserter(where));
    if (!where.empty()) node.Set(Part::kCondition, Expression(block, sql::MakeAnd(where)));
    if (groups) {
      for (const Node& key : block.groups) {
        node.parts[Part::kGroups].push_back(key.IsConstant() ? Node{NodeKind::kNull}
                                                             : Expression(block, key));
      }
      node.group_sets = block.group_sets;
      node.Set(Part::kHaving, Expression(block, block.having));
    }
    if (stage == Stage::kOutput) node.Set(Part::kQualify, Expression(block, block.qualify));
    return node;
  }

  Node Source(const Relation& block, const From& from) {
    if (const Relation* source = from.source) {
      const bool is_bare = source->kind == Kind::kTable && ExtrasOf(*source).empty();
      return is_bare ? Table(*source) : sql::MakeDerivedTable(Query(*source), Alias(*source));
    }
    Node join{.kind = NodeKind::kJoin, .join_type = from.type};
    join.operands.push_back(Source(block, *from.left));
    join.operands.push_back(Source(block, *from.right));
    if (from.is_asof) join.join_method = sql::JoinMethod::kAsOf;
    if (from.is_positional) join.join_method = sql::JoinMethod::kPositional;
    if (!from.is_positional) join.Set(Part::kCondition, Expression(block, sql::MakeAnd(from.on)));
    return join;
  }

  const Model& model_;
  sql::Connection& connection_;
  const BlockRows& rows_;
  const EmitOptions& options_;
  std::map<std::string, int> alias_uses_;
  std::map<const Relation*, std::vector<std::string>> names_;
  std::set<const Relation*> open_recursions_;
};

}  // namespace

std::string Emit(const Model& model, sql::Connection& connection, const BlockRows& rows,
                 const EmitOptions& options) {
  const std::string sql = sql::Print(connection, Emitter(model, connection, rows, options).Run());
  return rows.max_rows == 0 ? sql : Str("FROM ({}) LIMIT {}", sql, rows.max_rows);
}

std::string BlockRows::Add(ExtraColumn extra) {
  const auto known = std::ranges::find(extras, extra);
  if (known != extras.end()) return ExtraName(*this, *known);
  extras.push_back(std::move(extra));
  return ExtraName(*this, extras.back());
}

Node BlockRows::Lift(ExtraColumn extra, const Place& at) {
  const bool is_own = extra.of.block == at.block;
  const bool is_merged = at.IsGrouped() && !(is_own && extra.of.IsGrouped());
  extra.until = at.block;
  Node value = is_own ? std::move(extra.value) : ExtraIn(*at.block, *extra.of.block, Add(extra));
  return is_merged ? Least(std::move(value)) : value;
}

}  // namespace lakekey::query
