#include "apps/gate/declared.h"

#include <algorithm>

#include "apply/history.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "index/key_parts.h"

namespace lakekey::gate {

std::vector<std::string> DeclarationProperties() {
  return {index::kKeyProperty, index::kHistoryKeyProperty, std::string(index::kUniquePrefix),
          std::string(index::kReferencePrefix), std::string(index::kChildPrefix)};
}

Declared::Declared(table::DefinitionPtr table, bool lenient) : table_(std::move(table)) {
  if (!table_) return;
  declared_ = index::ReadOwnDeclarations(*table_, lenient);
  if (const auto& key = declared_.any_key()) {
    const std::string description = index::DescribeKey({key->columns, key->allow_null}).text();
    items_.push_back({IdOf(*key), description});
    if (!key->allow_null) items_.push_back({IdOfNotNull(*key), description});
  }
  for (const UniqueKey& key : declared_.unique_keys)
    items_.push_back({IdOf(key), index::DescribeUniqueKey(key)});
  if (const auto& key = declared_.history)
    items_.push_back({IdOf(*key), apply::DescribeHistoryKey(*key)});
  for (const Reference& reference : declared_.references)
    items_.push_back({IdOf(reference), "reference " + Describe(reference)});
}

bool Declared::Has(const std::string& id) const { return Contains(items_, id, &Item::id); }

std::string Declared::IdOfPart(const std::string& part) const {
  std::string& id = part_ids_[part];
  if (part.empty() || !id.empty()) return id;
  const index::KeyTemplate stored = index::ToTemplate(*table_, {{part}});
  id = stored.key.columns.front();
  for (const std::string& name : stored.columns) {
    const std::size_t column = RequireName(table_->column_names(), name, table_->path());
    id += ' ' + Quote(table_->columns()[column].physical_name, '"');
  }
  return id;
}

std::string Declared::IdOfParts(const std::vector<std::string>& parts) const {
  std::vector<std::string> ids = Map(parts, [&](const auto& part) { return IdOfPart(part); });
  std::ranges::sort(ids);
  return Join(ids, "\n");
}

std::string Declared::IdOf(const DeclaredKey& key) const { return "key " + IdOfParts(key.columns); }

std::string Declared::IdOf(const UniqueKey& key) const {
  return Str("unique {}\nwhere {}", IdOfParts(key.columns), IdOfPart(key.where));
}

std::string Declared::IdOf(const HistoryKey& key) const {
  return Str("history {}\nfrom {}\nto {}\ncurrent {}\n{} {}", IdOfParts(key.columns),
             IdOfPart(key.from), IdOfPart(key.to), IdOfPart(key.current), key.allow_null,
             key.inclusive_end.value_or(false));
}

std::string Declared::IdOf(const Reference& reference) const {
  const auto own = Map(reference.columns, [&](const auto& part) { return IdOfPart(part); });
  return Str("reference {}\nto {}\n{}", Join(own, "\n"), reference.parent,
             Lower(Join(reference.parent_columns, "\n")));
}

}  // namespace lakekey::gate
