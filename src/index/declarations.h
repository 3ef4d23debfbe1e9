#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lakekey/key.h"
#include "table/transaction.h"

// The keys that a table declares, as table properties. Columns are recorded under their physical
// names too, so a declaration follows a column that is renamed.
namespace lakekey::index {

inline constexpr const char* kKeyProperty = "lakekey.key";
inline constexpr std::string_view kReferencePrefix = "lakekey.references.";

struct Declarations {
  std::optional<DeclaredKey> key;
  std::vector<Reference> references;              ///< Parents' paths are ready to be opened.
  std::vector<std::string> reference_properties;  ///< Where each of the table's own is recorded.

  bool empty() const { return !key && references.empty(); }
};

/// The declarations in the table's properties, or else its identifier. A column that is gone is an
/// error, unless `lenient`.
Declarations ReadOwnDeclarations(const table::Definition& table, bool lenient = false);
/// The table's own declarations and then the catalog's, if the table was opened by its name there.
/// The table's own key takes precedence over the catalog's.
Declarations ReadDeclarations(const table::Definition& table, bool lenient = false);
/// Whether both pair the same columns with the same parent's.
bool IsSameReference(const Reference& a, const Reference& b);

void Declare(const DeclaredKey& key, table::Transaction& transaction);
/// Also drops the format's own identifier, if that is the declared key.
void DropKey(table::Transaction& transaction);
void Declare(const Reference& reference, table::Transaction& transaction);

/// The names as the table spells them, if each is a column of it rather than an expression.
std::optional<std::vector<std::string>> AsColumns(const table::Definition& table,
                                                  const std::vector<std::string>& names);
/// Like AsColumns, but throws for a name that is no column, or is repeated.
std::vector<std::string> RequireColumns(const table::Definition& table,
                                        const std::vector<std::string>& names);

/// Whether `names` are the columns of the declared key, in any order.
bool IsDeclared(const table::Definition& table, const Declarations& declared,
                const std::vector<std::string>& names);

/// `given`, with whatever it leaves unsaid taken from `declared`.
Rule Completed(const Rule& given, Rule declared);

/// `lead` and the flags that give a rule, or nothing for an empty one.
Message RuleFlags(const Rule& rule, std::string_view lead = " ");
/// "primary key (id), --latest changed".
Message DescribeKey(const DeclaredKey& key);

}  // namespace lakekey::index
