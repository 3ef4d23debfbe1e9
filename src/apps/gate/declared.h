#pragma once

#include <map>
#include <string>
#include <vector>

#include "index/declarations.h"

namespace lakekey::gate {

/// What starts the names of the properties that hold declarations.
std::vector<std::string> DeclarationProperties();

/// A table's declarations, each with an identity that a renamed or widened column leaves as it is.
class Declared {
 public:
  struct Item {
    std::string id;
    std::string description;
  };

  /// Null declares nothing. A column that is gone is an error, unless `lenient`.
  Declared(table::DefinitionPtr table, bool lenient);

  const index::Declarations* operator->() const { return &declared_; }
  /// Without the list of children.
  const std::vector<Item>& items() const { return items_; }
  bool Has(const std::string& id) const;

  std::string IdOf(const DeclaredKey& key) const;
  /// That the key has no NULL is a declaration of its own.
  std::string IdOfNotNull(const DeclaredKey& key) const { return "not null " + IdOf(key); }
  std::string IdOf(const UniqueKey& key) const;
  std::string IdOf(const HistoryKey& key) const;
  std::string IdOf(const Reference& reference) const;

 private:
  std::string IdOfPart(const std::string& part) const;
  std::string IdOfParts(const std::vector<std::string>& parts) const;

  table::DefinitionPtr table_;
  index::Declarations declared_;
  std::vector<Item> items_;
  mutable std::map<std::string, std::string> part_ids_;  // An expression's takes a parser.
};

}  // namespace lakekey::gate
