#include <arrow/type.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "query/passes.h"
#include "sql/duckdb/collation.h"

namespace lakekey::query {
namespace {

using sql::Collated;

class CollationTracer {
 public:
  explicit CollationTracer(const Model& model) : model_(model) {}

  void Check(const Relation& relation) {
    relation.ForEachExpression([&](const Node& expression) { Trace(expression); });
    const auto refuse = [](const std::optional<Collated>& values, std::string_view use) {
      if (values) sql::RefuseCollation(*values, use);
    };
    const auto of_key = [&](const Node& key) {
      if (relation.kind == Relation::Kind::kSelect) return Trace(relation.Resolve(key));
      const bool is_column = key.kind == NodeKind::kInteger && key.number >= 1 &&
                             key.number <= std::ssize(relation.columns);
      return is_column ? Of({&relation, static_cast<int>(key.number) - 1}) : std::nullopt;
    };
    for (const Node& key : relation.groups) refuse(Trace(key), "group by");
    for (const Node& key : relation.distinct_on) refuse(of_key(key), "group by");
    for (const Node& order : relation.orders) refuse(of_key(order[0]), "sort by");
    if (!relation.is_distinct && relation.kind != Relation::Kind::kComparison) return;
    for (int i = 0; i < std::ssize(relation.columns); ++i) {
      refuse(Of({&relation, i}), "find the distinct values of");
    }
  }

 private:
  std::optional<Collated> Trace(const Node& expression) {
    return sql::TraceCollation(expression, [this](const Node& node) {
      std::optional<Collated> values;
      if (const Relation* inner = model_.AsSubquery(node)) {
        for (int i = 0; !values && i < std::ssize(inner->columns); ++i) values = Of({inner, i});
      } else if (const auto use = model_.ColumnIn(node)) {
        values = sql::CollatedFields(Of(*use), std::span(node.names).subspan(2));
      }
      return values;
    });
  }

  std::optional<Collated> Of(const ColumnUse& use) {
    if (const auto known = columns_.find(use); known != columns_.end()) return known->second;
    const Relation& relation = *use.relation;
    std::optional<Collated> values;
    if (relation.ref != nullptr) {
      values = sql::AsCollated(relation.ref->table->schema()->field(use.column));
    } else if (relation.kind == Relation::Kind::kSelect) {
      values = Trace(relation.items[use.column]);
    } else if (relation.recursion != nullptr) {
      columns_[use] = std::nullopt;  // The step may pass the column on to itself.
      for (const Relation* branch : relation.recursion->parts) {
        if (!values) values = Of({branch, use.column});
      }
    } else if (relation.kind == Relation::Kind::kOpaque) {
      relation.ForEachExpression([&](const Node& argument) {
        if (!values) values = Trace(argument);
      });
    } else {
      for (const Relation* branch : relation.parts) {
        if (!values) values = Of({branch, use.column});
      }
    }
    return columns_[use] = values;
  }

  const Model& model_;
  std::map<ColumnUse, std::optional<Collated>> columns_;
};

// Whether a column can be reached by its name, by its position or as part of a whole row.
bool MayUse(const Node& query, const std::string& column) {
  std::vector<std::string> names = {column};
  const bool renames = sql::AnyNode(query, [&](const Node& part) {
    if (part.kind != NodeKind::kTable) return false;
    names.push_back(part.alias);
    return !part.names.empty();
  });
  const auto is_named = std::bind_front(EqualsIgnoreCase, column);
  return renames || sql::AnyNode(query, [&](const Node& part) {
           if (part.kind == NodeKind::kColumn && FindName(names, part.names.back())) return true;
           if (part.kind == NodeKind::kColumn || part.kind == NodeKind::kJoin) {
             return part.join_method == sql::JoinMethod::kNatural ||
                    std::ranges::any_of(part.names, is_named);
           }
           return part.kind == NodeKind::kStar || part.kind == NodeKind::kColumnNumber ||
                  part.kind == NodeKind::kPivot || (part.IsCall() && is_named(part.schema));
         });
}

}  // namespace

void RefuseCollations(const Expansion& query, const Model* model) {
  const bool describes = query.node.Get(Part::kFrom).kind == NodeKind::kDescribe;
  bool has_collated = false;
  for (const auto& [view, ref] : query.refs) {
    const bool is_followed = describes || model != nullptr;
    for (const FieldPtr& field : ref.table->schema()->fields()) {
      const auto values = sql::AsCollated(field);
      has_collated |= values.has_value();
      if (values && !is_followed && MayUse(query.node, field->name())) {
        sql::RefuseCollation(*values, "tell what this query does with");
      }
    }
  }
  if (model == nullptr || !has_collated) return;
  CollationTracer tracer(*model);
  for (const Relation& relation : model->relations()) {
    if (relation.is_live) tracer.Check(relation);
  }
}

}  // namespace lakekey::query
