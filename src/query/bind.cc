#include <algorithm>
#include <list>
#include <map>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "query/desugar.h"
#include "query/spool.h"

namespace lakekey::query {
namespace {

using Kind = Relation::Kind;
using Role = Relation::Role;
using Names = std::vector<std::string>;

constexpr std::size_t kMaxRelations = 5'000;
constexpr std::int64_t kMaxExpressionParts = 2'000'000;

struct With {
  const Node& entry;
  With* earlier;
  const Scope* scope;
  Relation* recursion = nullptr;  // If the name stands for the rows of the query being bound.
  std::vector<Relation*> uses;
};

// Where an expression or a FROM item stands.
struct Location {
  Relation& block;
  const Scope* scope;
  With* withs;
};

void Rename(Names& columns, const Names& names) {
  std::copy_n(names.begin(), std::min(columns.size(), names.size()), columns.begin());
}

class Binder {
 public:
  Binder(sql::Connection& connection, Expansion& expansion, Model& model)
      : connection_(connection), expansion_(expansion), model_(model) {}

  void BindQuery(const Node& node, Relation& relation, const Scope* outer, With* withs) {
    std::list<With> own;
    for (const Node& entry : node.All(Part::kWith)) {
      withs = &own.emplace_back(entry, withs, outer);
    }
    if (node.kind == NodeKind::kSelect) {
      BindSelect(node, {relation, outer, withs});
    } else if (node.Is(NodeKind::kUnion, NodeKind::kExcept)) {
      BindSetOperation(node, {relation, outer, withs});
    } else if (node.kind == NodeKind::kRecursive && node.All(Part::kUnnamed).empty()) {
      BindRecursive(node, {relation, outer, withs});
    } else {
      throw BindFailure("an unusual kind of query");
    }
  }

 private:
  Relation& Add(Relation* parent, Role role) {
    if (model_.relations().size() == kMaxRelations) {
      throw BindFailure(Str("more than {} tables and subqueries", Grouped(kMaxRelations)));
    }
    return model_.Add(parent, role);
  }

  void BindSetOperation(const Node& node, const Location& location) {
    Relation& block = location.block;
    const bool by_name = node.kind == NodeKind::kUnionByName;
    block.kind = by_name || node.kind == NodeKind::kUnion ? Kind::kUnion : Kind::kComparison;
    block.is_distinct = !node.has_all;
    block.node.kind = by_name ? NodeKind::kUnion : node.kind;
    block.node.name = node.name;
    for (const Node& side : node.operands) {
      Relation& branch = Add(&block, Role::kBranch);
      Relation& query = by_name ? Add(&branch, Role::kSource) : branch;
      BindQuery(side, query, location.scope, location.withs);
      if (block.columns.empty()) block.columns = query.columns;
      for (const std::string& name : query.columns) {
        if (by_name && name.empty()) throw BindFailure("UNION BY NAME with an unnamed column");
        if (by_name && !FindName(block.columns, name)) block.columns.push_back(name);
      }
    }
    for (Relation* branch : block.parts) {
      if (by_name) Arrange(*branch, block.columns);
      if (branch->columns.size() != block.columns.size()) throw BindFailure("branches that differ");
    }
    BindModifiers(node, location);
  }

  // Makes `block` select its one part's columns under these names, and NULL for the others.
  static void Arrange(Relation& block, const Names& names) {
    Relation& source = *block.parts[0];
    block.from = std::make_unique<From>(From{&source});
    block.columns = names;
    for (const std::string& name : names) {
      const auto at = FindName(source.columns, name);
      block.items.push_back(at ? MakeColumn(source, static_cast<int>(*at)) : Node{NodeKind::kNull});
    }
  }

  void BindSelect(const Node& node, const Location& around) {
    Relation& block = around.block;
    Scope scope{around.scope};
    if (node.Get(Part::kFrom).kind != NodeKind::kNoTable) {
      block.from = std::make_unique<From>();
      scope = BindFrom(node.Get(Part::kFrom), *block.from, Role::kSource, around);
    }
    const Location location{block, &scope, around.withs};
    NoteSample(node, block);
    for (const Node& item : node.All(Part::kItems)) BindItem(item, scope, location);
    for (NamedValue& test : ExpandStars(connection_, scope, node.Get(Part::kCondition))) {
      std::ranges::move(sql::Conjuncts(BindWhole(std::move(test.value), location)),
                        std::back_inserter(block.where));
    }
    BindGroups(node, location);
    block.qualify = BindWhole(node.Get(Part::kQualify), location);

    // In HAVING, an alias goes before a column that is not grouped.
    Scope grouped = scope;
    std::erase_if(grouped.columns, [&](const NamedValue& column) {
      return FindValue(scope.aliases, column.name) != nullptr &&
             !Contains(block.groups, column.value);
    });
    ungrouped_[&grouped] = &scope;
    block.having = BindWhole(node.Get(Part::kHaving), {block, &grouped, location.withs});
    ungrouped_.erase(&grouped);
    BindModifiers(node, location);

    block.needed.assign(block.items.size(), true);
    block.is_grouped = !block.groups.empty() || block.having || !block.group_sets.empty();
    for (const Node* part : block.ExpressionNodes()) {
      block.is_grouped |= sql::IsAggregate(*part);
      block.has_unnest |= sql::IsUnnest(*part);
      block.has_window |= part->kind == NodeKind::kWindow;
    }
    if (block.has_unnest) model_.is_rewritable = false;  // Of a struct, it makes several columns.
  }

  void BindItem(const Node& item, Scope& scope, const Location& location) {
    Relation& block = location.block;
    for (NamedValue& column : ExpandStars(connection_, scope, item)) {
      block.items.push_back(BindWhole(std::move(column.value), location));
      block.columns.push_back(column.name);
      if (item.alias.empty()) continue;
      if (FindValue(scope.aliases, column.name) != nullptr) model_.is_rewritable = false;
      scope.aliases.push_back({column.name, block.items.back()});
    }
  }

  void BindGroups(const Node& node, const Location& location) {
    Relation& block = location.block;
    for (const Node& key : node.All(Part::kGroups)) {
      block.groups.push_back(block.Resolve(BindWhole(key, location)));
    }
    block.group_sets = node.group_sets;
    if (!node.has_all) return;
    for (const Node& item : block.items) {
      const auto is_computed = [](const Node& part) {
        return sql::IsAggregate(part) || part.kind == NodeKind::kWindow;
      };
      const auto varies = [](const Node& part) { return part.relation >= 0; };
      if (sql::AnyExpression(item, is_computed) || !sql::AnyExpression(item, varies)) continue;
      if (block.group_sets.empty()) block.group_sets.emplace_back();
      block.group_sets[0].push_back(block.groups.size());
      block.groups.push_back(item);
    }
  }

  void BindModifiers(const Node& node, const Location& location) {
    Relation& block = location.block;
    for (const Node& modifier : node.All(Part::kModifiers)) {
      if (modifier.kind == NodeKind::kDistinct) {
        for (const Node& key : modifier.operands) {
          block.distinct_on.push_back(BindKey(key, location));
        }
        block.is_distinct = block.distinct_on.empty();
      } else if (modifier.kind == NodeKind::kOrderBy) {
        for (const Node& order : modifier.operands) BindOrder(order, location);
      } else {
        block.limit = modifier;
        sql::ForEachSubexpression(block.limit,
                                  [&](Node& part) { part = BindWhole(part, location); });
      }
    }
  }

  void BindOrder(Node order, const Location& location) {
    const Node key = order[0];
    const bool is_all = key.kind == NodeKind::kStar && key.operands.empty();
    for (std::size_t i = 0; i < (is_all ? location.block.columns.size() : 1); ++i) {
      order[0] =
          is_all ? sql::MakeInteger(static_cast<std::int64_t>(i) + 1) : BindKey(key, location);
      location.block.orders.push_back(order);
    }
  }

  // A key of ORDER BY or DISTINCT ON, in which a bare name is first of all a result's column.
  Node BindKey(const Node& key, const Location& location) {
    const Relation& block = location.block;
    if (key.IsConstant()) return key;
    if (key.kind == NodeKind::kColumnNumber) return sql::MakeInteger(key.number);
    const bool is_select = block.kind == Kind::kSelect;
    if (key.kind == NodeKind::kColumn && (key.names.size() == 1 || !is_select)) {
      const std::string name = key.names.back();
      const auto is_named = std::bind_front(EqualsIgnoreCase, name);
      if (std::ranges::count_if(block.columns, is_named) > 1) model_.is_rewritable = false;
      const auto found = std::ranges::find_if(block.columns, is_named);
      if (found != block.columns.end()) return sql::MakeInteger(found - block.columns.begin() + 1);
    }
    if (!is_select) throw BindFailure("an expression to order a set operation");
    return BindWhole(key, location);
  }

  Scope BindFrom(const Node& item, From& from, Role role, const Location& location) {
    if (item.kind != NodeKind::kJoin) {
      from.source = &Add(&location.block, role);
      BindSource(item, *from.source, location);
      return Scope::Of(*from.source, location.scope);
    }
    NoteSample(item, location.block);
    if (item.join_type == JoinType::kOther) throw BindFailure("an unusual kind of join");
    from.type = item.join_type;
    from.is_asof = item.join_method == sql::JoinMethod::kAsOf;
    from.is_positional = item.join_method == sql::JoinMethod::kPositional;
    from.left = std::make_unique<From>();
    from.right = std::make_unique<From>();
    const Scope left = BindFrom(item[0], *from.left, role, location);
    const Scope right = BindFrom(item[1], *from.right, from.Filters() ? Role::kFilter : role,
                                 {location.block, &left, location.withs});
    Scope both = Scope::Joined(left, right, item, from);
    if (from.on.empty()) {
      from.on = sql::Conjuncts(
          BindWhole(item.Get(Part::kCondition), {location.block, &both, location.withs}));
    } else if (from.type == JoinType::kFull) {
      model_.is_rewritable = false;
    }
    return from.Filters() ? left : both;
  }

  void BindSource(const Node& item, Relation& source, const Location& location) {
    source.alias = item.alias;
    if (item.kind == NodeKind::kDerivedTable) {
      BindQuery(item.Get(Part::kQuery), source, location.scope, location.withs);
    } else if (item.kind == NodeKind::kTable && item.schema.empty()) {
      BindWith(item.name, source, location.withs);
    } else if (item.kind == NodeKind::kTable) {
      source.kind = Kind::kTable;
      source.ref = &expansion_.refs.at(item.name);
      source.name = source.ref->table->name();
      source.columns = source.ref->table->columns();
    } else if (item.kind == NodeKind::kTableFunction || item.kind == NodeKind::kValues) {
      BindGenerator(item, source, location);
    } else if (item.kind == NodeKind::kPivot) {
      BindPivot(item, source, location);
    } else {
      throw BindFailure("DESCRIBE or SUMMARIZE");
    }
    NoteSample(item, source);
    if (source.alias.empty()) source.alias = source.name;
    Rename(source.columns, item.names);
    source.columns = DistinctNames(source.columns);
  }

  void BindPivot(const Node& item, Relation& source, const Location& location) {
    // The input is bound once on its own, in a block that nothing uses, to learn its columns.
    Relation& input = Add(&location.block, Role::kSubquery);
    input.from = std::make_unique<From>();
    const Scope scope =
        BindFrom(item[0], *input.from, Role::kSource, {input, location.scope, location.withs});
    BindQuery(ExpandPivot(connection_, scope, item), source, location.scope, location.withs);
    model_.is_rewritable = false;
  }

  void BindGenerator(const Node& item, Relation& source, const Location& location) {
    source.kind = Kind::kOpaque;
    source.node = item;
    const bool is_call = item.kind == NodeKind::kTableFunction;
    sql::ForEachSubexpression(is_call ? source.node[0] : source.node, [&](Node& argument) {
      BindPart(argument, {source, location.scope, location.withs}, {});
    });
    if (is_call) {
      source.name = item[0].name;
      source.columns = source.name.starts_with("json_") ? Names{"key", "value",  "type",    "atom",
                                                                "id",  "parent", "fullkey", "path"}
                                                        : Names{source.name};
      if (item.has_ordinality) source.columns.emplace_back("ordinality");
    }
    for (std::size_t i = 0; !is_call && i < item[0].operands.size(); ++i) {
      source.columns.push_back(Str("col{}", i));
    }
  }

  void BindWith(const std::string& name, Relation& source, With* with) {
    while (with != nullptr && !EqualsIgnoreCase(with->entry.name, name)) {
      with = with->earlier;
    }
    if (with == nullptr) throw BindFailure("a WITH clause before its definition");
    source.name = name;
    if (with->recursion != nullptr) {
      source.kind = Kind::kOpaque;
      source.recursion = with->recursion;
      source.columns = with->recursion->columns;
      with->recursion->is_recursive = true;
      model_.is_rewritable = false;
      return;
    }
    with->uses.push_back(&source);
    if (with->uses.size() > 1) {
      with->uses.front()->is_shared = source.is_shared = true;
      // DuckDB computes it once, which LIMIT or random() can tell from twice.
      model_.is_rewritable = false;
    }
    BindQuery(with->entry.Get(Part::kQuery), source, with->scope, with->earlier);
    Rename(source.columns, with->entry.names);
  }

  void BindRecursive(const Node& node, const Location& location) {
    Relation& block = location.block;
    block.kind = Kind::kUnion;
    block.is_distinct = !node.has_all;
    block.node.kind = NodeKind::kUnion;
    Relation& anchor = Add(&block, Role::kBranch);
    BindQuery(node[0], anchor, location.scope, location.withs);
    block.columns = anchor.columns;
    Rename(block.columns, node.names);
    With self{node, location.withs, location.scope, &block};
    Relation& step = Add(&block, Role::kBranch);
    BindQuery(node[1], step, location.scope, &self);
    if (step.columns.size() != block.columns.size()) throw BindFailure("branches that differ");
    BindModifiers(node, location);
  }

  void NoteSample(const Node& part, Relation& relation) {
    if (!part.is_sampled) return;
    relation.is_sampled = model_.is_volatile = true;
    model_.is_rewritable = false;
  }

  Node BindWhole(Node expression, const Location& location) {
    BindPart(expression, location, {});
    return sql::Aliased(std::move(expression), "");
  }

  void BindPart(Node& part, const Location& location, const Names& parameters) {
    if (part.column >= 0) return;  // A star has put it here.
    if (part.kind == NodeKind::kColumn) return BindName(part, location, parameters);
    if (part.kind == NodeKind::kStar) throw BindFailure("COLUMNS or a * in an unusual place");
    if (part.kind == NodeKind::kColumnNumber && location.scope != nullptr) {
      part = sql::Aliased(location.scope->At(part.number), part.alias);
      return;
    }
    if (part.IsCall()) ExpandMethodCall(part);
    if (part.Calls(sql::Trait::kReadsClock)) model_.reads_clock = true;
    if (part.kind == NodeKind::kCollate) model_.has_collation = true;
    if (sql::IsVolatile(part)) {
      model_.is_volatile = true;
      model_.is_rewritable = false;
    }
    if (part.IsSubquery()) {
      Relation& inner = Add(&location.block, Role::kSubquery);
      BindQuery(part.Get(Part::kQuery), inner, location.scope, location.withs);
      part.parts.erase(Part::kQuery);
      part.relation = inner.id;
    }
    const auto wider = ungrouped_.find(location.scope);
    const bool widens = sql::IsAggregate(part) && wider != ungrouped_.end();
    const Location within{location.block, widens ? wider->second : location.scope, location.withs};
    const bool takes_lambda = part.Calls(sql::Trait::kTakesLambda);
    const bool names_fields = part.Calls("struct_pack");
    sql::ForEachSubexpression(part, [&](Node& child) {
      if (names_fields && child.kind == NodeKind::kColumn && child.alias.empty()) {
        child.alias = child.names.back();
      }
      if (!takes_lambda || child.kind != NodeKind::kLambda)
        return BindPart(child, within, parameters);
      Names more = parameters;
      sql::AnyExpression(child[0], [&](const Node& name) {
        if (name.kind == NodeKind::kColumn) more.push_back(name.names[0]);
        return false;
      });
      BindPart(child[1], within, more);
    });
    if (!sql::IsAggregate(part)) return;
    const std::vector<ColumnUse> columns = model_.ColumnsOf(part);
    const auto is_own = [&](const ColumnUse& use) {
      return use.relation->parent == &location.block;
    };
    if (!columns.empty() && std::ranges::none_of(columns, is_own)) {
      throw BindFailure("an aggregate of an outer query within a subquery");
    }
  }

  void BindName(Node& name, const Location& location, const Names& parameters) {
    const Names& parts = name.names;
    if (FindName(parameters, parts[0])) return;
    std::optional<Node> value =
        location.scope == nullptr ? std::nullopt : location.scope->Find(parts);
    if (!value) {
      if (!sql::HasTrait(Lower(parts[0]), sql::Trait::kReadsClock)) {
        throw BindFailure(Str("the name {} in an unusual way", Describe(parts)));
      }
      model_.reads_clock = true;
      return;
    }
    if (sql::AnyExpression(
            *value, [&](const Node&) { return ++expression_parts_ > kMaxExpressionParts; })) {
      throw BindFailure("too many expressions");
    }
    name = sql::Aliased(std::move(*value), name.alias);
  }

  sql::Connection& connection_;
  Expansion& expansion_;
  Model& model_;
  // For the scope of a HAVING, that of its aggregates' arguments.
  std::map<const Scope*, const Scope*> ungrouped_;
  std::int64_t expression_parts_ = 0;
};

}  // namespace

std::unique_ptr<Model> Bind(sql::Connection& connection, Expansion& expansion) {
  auto model = std::make_unique<Model>();
  Binder(connection, expansion, *model)
      .BindQuery(expansion.node, model->Add(nullptr, Role::kResult), nullptr, nullptr);
  model->MarkUses();
  return model;
}

}  // namespace lakekey::query
