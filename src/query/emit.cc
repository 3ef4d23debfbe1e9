#include "query/emit.h"

#include <algorithm>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/duckdb/parser.h"

namespace lakekey::query {
namespace {

using Kind = Relation::Kind;
using Extras = std::vector<const ExtraColumn*>;

std::string ColumnName(std::size_t column) { return Str("c{}", column); }

Node SelectAll(Node from) { return sql::MakeSelect({Node{NodeKind::kStar}}, std::move(from)); }

Node SelectFrom(std::vector<Node> items, Node query) {
  return sql::MakeSelect(std::move(items), sql::MakeDerivedTable(std::move(query), "q"));
}

std::vector<Node> OwnColumns(const Relation& relation) {
  std::vector<Node> names;
  for (std::size_t i = 0; i < relation.columns.size(); ++i) {
    names.push_back(sql::MakeName({ColumnName(i)}));
  }
  return names;
}

Node Least(Node value, std::string alias) {
  return {.kind = NodeKind::kCall,
          .name = "min",
          .alias = std::move(alias),
          .operands = {std::move(value)}};
}

class Emitter {
 public:
  Emitter(const Model& model, sql::Connection& connection, const BlockRows& rows)
      : model_(model), connection_(connection), rows_(rows) {}

  Node Run() {
    const Extras all = Map(rows_.extras, [](const ExtraColumn& extra) { return &extra; });
    const Relation& block = *rows_.block;
    if (rows_.stage != Stage::kOutput) return Select(block, rows_.stage, all);
    Node query = Query(block, all);
    const bool picks_rows = block.limit || !block.distinct_on.empty();
    if (!all.empty() && !picks_rows) {
      std::erase_if(query.parts[Part::kModifiers],
                    [](const Node& modifier) { return modifier.kind == NodeKind::kOrderBy; });
    }
    return query;
  }

 private:
  Node Expression(Node part) {
    if (const Relation* inner = model_.AsSubquery(part)) part.Set(Part::kQuery, Query(*inner, {}));
    sql::ForEachSubexpression(part, [&](Node& child) { child = Expression(std::move(child)); });
    return part;
  }

  Node Query(const Relation& relation, Extras extras) {
    std::erase_if(extras, [&](const ExtraColumn* extra) { return !relation.Contains(*extra->of); });
    const auto own = std::ranges::find_if(
        extras, [&](const ExtraColumn* extra) { return extra->of == &relation && !extra->value; });
    if (own == extras.end()) return Unnumbered(relation, extras);
    const std::string name = (*own)->name;
    extras.erase(own);
    if (relation.kind == Kind::kTable) {
      return sql::MakeSelect({Node{NodeKind::kStar}, sql::Aliased(sql::MakeName({"id"}), name)},
                             Table(relation));
    }
    return SelectFrom(
        {Node{NodeKind::kStar},
         sql::Aliased(sql::ParseExpression(connection_, "row_number() OVER ()"), name)},
        Unnumbered(relation, extras));
  }

  Node Unnumbered(const Relation& relation, const Extras& extras) {
    if (relation.kind == Kind::kTable) return SelectAll(Table(relation));
    if (relation.kind == Kind::kOpaque) return Opaque(relation);
    const bool merges = relation.is_distinct && !extras.empty();
    Node query = relation.kind == Kind::kSelect
                     ? Select(relation, Stage::kOutput, extras)
                     : SetOperation(relation, extras, merges || !relation.is_distinct);
    Node orders = Expression(sql::MakeNode(NodeKind::kOrderBy, relation.orders));
    if (merges) {
      std::vector<Node> items = OwnColumns(relation);
      for (const ExtraColumn* extra : extras)
        items.push_back(Least(sql::MakeName({extra->name}), extra->name));
      query = SelectFrom(std::move(items), std::move(query));
      query.has_all = true;
      std::erase_if(orders.operands, [](const Node& order) { return !order[0].IsConstant(); });
    }
    std::vector<Node>& modifiers = query.parts[Part::kModifiers];
    if ((relation.is_distinct && !merges && relation.kind == Kind::kSelect) ||
        !relation.distinct_on.empty()) {
      modifiers.push_back(Expression(sql::MakeNode(NodeKind::kDistinct, relation.distinct_on)));
    }
    if (!orders.operands.empty()) modifiers.push_back(std::move(orders));
    if (relation.limit) modifiers.push_back(Expression(relation.limit));
    return query;
  }

  Node Table(const Relation& table) const {
    const auto other = rows_.subsets.find(&table);
    TableSubset& subset = other == rows_.subsets.end() ? *table.ref->subset : *other->second;
    return {.kind = NodeKind::kTable,
            .schema = kOwnSchema,
            .name = subset.View(),
            .alias = Str("s{}", table.id)};
  }

  Node Opaque(const Relation& relation) {
    Node item = sql::MakeDerivedTable(SelectAll(Expression(relation.node)), "q");
    for (std::size_t i = 0; i < relation.columns.size(); ++i) item.names.push_back(ColumnName(i));
    return SelectAll(std::move(item));
  }

  Node SetOperation(const Relation& relation, const Extras& extras, bool keeps_all) {
    Node node{.kind = relation.node.kind, .has_all = keeps_all};
    for (const Relation* branch : relation.parts) {
      Node query = Query(*branch, extras);
      if (!extras.empty()) {
        std::vector<Node> items = OwnColumns(relation);
        for (const ExtraColumn* extra : extras) {
          const bool is_here = branch->Contains(*extra->of);
          items.push_back(sql::Aliased(
              is_here ? sql::MakeName({extra->name}) : Node{NodeKind::kNull}, extra->name));
        }
        query = SelectFrom(std::move(items), std::move(query));
      }
      node.operands.push_back(std::move(query));
    }
    return node;
  }

  Node Select(const Relation& block, Stage stage, const Extras& extras) {
    const bool groups = block.is_grouped && stage != Stage::kJoined;
    std::vector<Node> items;
    for (std::size_t i = 0; i < block.items.size() && stage == Stage::kOutput; ++i) {
      // Without an aggregate, a block that has no keys would no longer make one row.
      const bool is_kept = block.needed[i] || (groups && block.groups.empty());
      const Node unused = is_kept ? Least(Node{NodeKind::kNull}, "") : Node{NodeKind::kNull};
      items.push_back(
          sql::Aliased(block.needed[i] ? Expression(block.items[i]) : unused, ColumnName(i)));
    }
    for (const ExtraColumn* extra : extras) {
      Node value = extra->of == &block
                       ? Expression(extra->value)
                       : sql::MakeName({Str("s{}", block.PartWith(*extra->of)->id), extra->name});
      items.push_back(groups ? Least(std::move(value), extra->name)
                             : sql::Aliased(std::move(value), extra->name));
    }
    Node node = sql::MakeSelect(
        std::move(items), block.from ? Source(*block.from, extras) : Node{NodeKind::kNoTable});
    if (!block.where.empty()) node.Set(Part::kCondition, Expression(sql::MakeAnd(block.where)));
    if (groups) {
      for (const Node& key : block.groups) {
        node.parts[Part::kGroups].push_back(key.IsConstant() ? Node{NodeKind::kNull}
                                                             : Expression(key));
      }
      node.group_sets = block.group_sets;
      node.Set(Part::kHaving, Expression(block.having));
    }
    if (stage == Stage::kOutput) node.Set(Part::kQualify, Expression(block.qualify));
    return node;
  }

  Node Source(const From& from, const Extras& extras) {
    if (const Relation* source = from.source) {
      const bool is_bare =
          source->kind == Kind::kTable && !Contains(extras, source, &ExtraColumn::of);
      return is_bare ? Table(*source)
                     : sql::MakeDerivedTable(Query(*source, extras), Str("s{}", source->id));
    }
    Node join{.kind = NodeKind::kJoin, .join_type = from.type};
    join.operands.push_back(Source(*from.left, extras));
    join.operands.push_back(Source(*from.right, extras));
    if (from.is_asof) join.join_method = sql::JoinMethod::kAsOf;
    if (from.is_positional) join.join_method = sql::JoinMethod::kPositional;
    if (!from.is_positional) join.Set(Part::kCondition, Expression(sql::MakeAnd(from.on)));
    return join;
  }

  const Model& model_;
  sql::Connection& connection_;
  const BlockRows& rows_;
};

}  // namespace

std::string Emit(const Model& model, sql::Connection& connection, const BlockRows& rows) {
  const std::string sql = sql::Print(connection, Emitter(model, connection, rows).Run());
  return rows.max_rows == 0 ? sql : Str("FROM ({}) LIMIT {}", sql, rows.max_rows);
}

std::string BlockRows::Number(const Relation& relation) {
  std::string name = Str("row{}", relation.id);
  if (!Contains(extras, name, &ExtraColumn::name)) extras.push_back({&relation, name});
  return name;
}

std::string BlockRows::HasAny(const Relations& relations) {
  const auto names = Map(relations, [&](const Relation* relation) { return Number(*relation); });
  return Str("coalesce({}) IS NOT NULL", names.empty() ? "NULL" : Join(names));
}

}  // namespace lakekey::query
