#include "query/scope.h"

#include <arrow/type.h>

#include <algorithm>
#include <span>

#include "base/ranges.h"
#include "base/text.h"
#include "types/type_facts.h"

namespace lakekey::query {
namespace {

Node WithFields(Node value, std::span<const std::string> fields) {
  for (const std::string& field : fields) {
    if (value.column >= 0) {
      value.names.push_back(field);
    } else {
      value = sql::MakeNode(NodeKind::kField, {std::move(value), sql::MakeString(field)});
    }
  }
  return value;
}

// A table's name as a value stands for a struct of its columns.
Node WholeRow(const Relation& source) {
  return sql::MakeCall("struct_pack", Map(Scope::Of(source, nullptr).columns, [](const auto& each) {
                         return sql::Aliased(each.value, each.name);
                       }));
}

std::vector<NamedValue> FieldsOf(const Scope& scope, const std::string& name) {
  const NamedValue* column = FindValue(scope.columns, name);
  for (const Relation* source : scope.sources) {
    if (column == nullptr || column->value.relation != source->id || source->ref == nullptr) {
      continue;
    }
    const TypePtr type = source->ref->table->schema()->field(column->value.column)->type();
    return Map(types::FieldNames(*type), [&](const std::string& field) {
      return NamedValue{field, WithFields(column->value, {&field, 1})};
    });
  }
  throw BindFailure("the * of a computed struct");
}

const Relation* FindSource(const Relations& sources, std::string_view alias) {
  const auto found = std::ranges::find_if(
      sources, [&](const Relation* source) { return EqualsIgnoreCase(source->alias, alias); });
  return found == sources.end() ? nullptr : *found;
}

}  // namespace

const NamedValue* FindValue(const std::vector<NamedValue>& values, std::string_view name) {
  const auto found = std::ranges::find_if(
      values, [&](const NamedValue& value) { return EqualsIgnoreCase(value.name, name); });
  return found == values.end() ? nullptr : &*found;
}

Scope Scope::Of(const Relation& source, const Scope* outer) {
  Scope scope{outer, {&source}};
  for (int i = 0; i < std::ssize(source.columns); ++i) {
    scope.columns.push_back({source.columns[i], MakeColumn(source, i)});
  }
  return scope;
}

Scope Scope::Joined(Scope left, const Scope& right, const Node& item, From& join) {
  std::vector<NamedValue> added = right.columns;
  std::vector<std::string> shared = item.names;
  if (item.join_method == sql::JoinMethod::kNatural) {
    shared = Map(left.columns, &NamedValue::name);
    std::erase_if(shared, [&](const auto& name) { return FindValue(added, name) == nullptr; });
  }
  for (const std::string& name : shared) {
    const NamedValue* ours = FindValue(left.columns, name);
    const NamedValue* theirs = FindValue(added, name);
    if (ours == nullptr || theirs == nullptr) throw BindFailure("USING with a computed name");
    const bool is_bound = join.is_asof && &name == &shared.back();
    join.on.push_back(sql::MakeNode(is_bound ? NodeKind::kGreaterOrEqual : NodeKind::kEqual,
                                    {ours->value, theirs->value}));
    Node& merged = left.columns[ours - left.columns.data()].value;
    if (join.type == JoinType::kRight) merged = theirs->value;
    if (join.type == JoinType::kFull) {
      merged = sql::MakeNode(NodeKind::kCoalesce, {merged, theirs->value});
    }
    added.erase(added.begin() + (theirs - added.data()));
  }
  std::ranges::move(added, std::back_inserter(left.columns));
  std::ranges::copy(right.sources, std::back_inserter(left.sources));
  return left;
}

std::optional<Node> Scope::Find(const std::vector<std::string>& parts) const {
  const std::span<const std::string> rest = std::span(parts).subspan(1);
  const Relation* source = FindSource(sources, parts[0]);
  for (int i = 0; source != nullptr && !rest.empty() && i < std::ssize(source->columns); ++i) {
    if (EqualsIgnoreCase(source->columns[i], rest[0])) {
      return WithFields(MakeColumn(*source, i), rest.subspan(1));
    }
  }
  if (const NamedValue* column = FindValue(columns, parts[0])) {
    return WithFields(column->value, rest);
  }
  if (source != nullptr && rest.empty()) return WholeRow(*source);
  if (const NamedValue* alias = FindValue(aliases, parts[0])) return WithFields(alias->value, rest);
  return outer == nullptr ? std::nullopt : outer->Find(parts);
}

Node Scope::At(std::int64_t number) const {
  for (const Relation* source : sources) {
    if (number <= std::ssize(source->columns)) {
      return MakeColumn(*source, static_cast<int>(number) - 1);
    }
    number -= std::ssize(source->columns);
  }
  throw BindFailure("a column by a number that is too large");
}

std::vector<NamedValue> Scope::Expand(const Node& star) const {
  std::vector<NamedValue> all = columns;
  if (!star.name.empty()) {
    const Relation* source = FindSource(sources, star.name);
    all = source == nullptr ? FieldsOf(*this, star.name) : Of(*source, nullptr).columns;
  }
  const auto is_meant = [&](const Node& entry, const NamedValue& column) {
    if (!EqualsIgnoreCase(entry.name, column.name)) return false;
    const Relation* source = FindSource(sources, entry.schema);
    return entry.schema.empty() || (source != nullptr && column.value.relation == source->id);
  };
  const auto exclude = [&](const Node& entry) {
    if (std::erase_if(all, std::bind_front(is_meant, entry)) == 0) {
      throw BindFailure("EXCLUDE with a column of USING");
    }
  };
  for (const std::string& name : star.names) exclude({.name = name});
  std::ranges::for_each(star.All(Part::kExcludes), exclude);
  const std::vector<Node>& renames = star.All(Part::kRenames);
  for (NamedValue& column : all) {
    const auto rename =
        std::ranges::find_if(renames, [&](const Node& entry) { return is_meant(entry, column); });
    if (rename != renames.end()) column.name = rename->alias;
  }
  return all;
}

}  // namespace lakekey::query
