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
inline constexpr std::string_view kUniquePrefix = "lakekey.unique.";
inline constexpr const char* kHistoryKeyProperty = "lakekey.historyKey";
inline constexpr std::string_view kChildPrefix = "lakekey.children.";

struct Declarations {
  std::optional<DeclaredKey> key;                 ///< The table's key, if it is made of columns.
  std::vector<Reference> references;              ///< Parents' paths are ready to be opened.
  std::vector<std::string> reference_properties;  ///< Where each of the table's own is recorded.
  std::optional<DeclaredKey> computed_key;  ///< In the place of `key`, if a part is an expression.
  std::vector<UniqueKey> unique_keys;
  std::vector<std::string> unique_properties;  ///< Where each is recorded.
  std::optional<HistoryKey> history;
  /// The tables that have declared a reference to this one, ready to be opened. Whether one still
  /// does, or exists, only it can tell.
  std::vector<std::string> children;
  std::vector<std::string> child_properties;  ///< Where each is recorded.

  /// The table's key, for callers that can evaluate expressions.
  const std::optional<DeclaredKey>& any_key() const { return key ? key : computed_key; }
  /// Whether nothing constrains the table's own rows.
  bool empty() const { return !any_key() && references.empty() && unique_keys.empty() && !history; }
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
/// Returns the property that holds it, which it may have been in already.
std::string Declare(const UniqueKey& key, table::Transaction& transaction);
void Declare(const HistoryKey& key, table::Transaction& transaction);
/// Records in a parent that the table `child` refers to it. Doing so again changes nothing.
void DeclareChild(const std::string& child, table::Transaction& transaction);

/// Where the keys other than `declared.key` are recorded.
std::vector<std::string> PropertiesOfOtherKeys(const Declarations& declared);
/// Each column that the declaration in a property uses, also within an expression or a filter.
std::vector<std::string> ColumnsOfProperty(const table::Definition& table,
                                           const std::string& property);
/// Puts others in the place of those columns, which have been renamed.
void SetColumnsOfProperty(const std::string& property, const std::vector<std::string>& columns,
                          table::Transaction& transaction);

/// The names as the table spells them, if each is a column of it rather than an expression.
std::optional<std::vector<std::string>> AsColumns(const table::Definition& table,
                                                  const std::vector<std::string>& names);
/// Like AsColumns, but throws for a name that is no column, or is repeated.
std::vector<std::string> RequireColumns(const table::Definition& table,
                                        const std::vector<std::string>& names);

/// Whether `names` are the parts of the declared key, in any order.
bool IsDeclared(const table::Definition& table, const Declarations& declared,
                const std::vector<std::string>& names);

/// `given`, with whatever it leaves unsaid taken from `declared`.
Rule Completed(const Rule& given, Rule declared);

/// `lead` and the flags that give a rule, or nothing for an empty one.
Message RuleFlags(const Rule& rule, std::string_view lead = " ");
/// "primary key (id), --latest changed".
Message DescribeKey(const DeclaredKey& key);
/// "unique key (lower(email)) where deleted_at IS NULL".
std::string DescribeUniqueKey(const UniqueKey& key);
/// A line for each declaration of the table's own rows.
std::vector<std::string> DescribeAll(const Declarations& declared);

}  // namespace lakekey::index
