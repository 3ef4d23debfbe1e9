#include "index/declarations.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "index/key_parts.h"
#include "io/command_text.h"
#include "keys/hash.h"
#include "storage/storage.h"

namespace lakekey::index {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;
// Of a table's key that has expressions. A reader of version 1 would take its inputs for the key.
constexpr int kComputedKeyVersion = 2;

// Relative to the table where it can be, so that a lake can be moved or mounted elsewhere.
std::string ParentFrom(const std::string& table, const std::string& parent) {
  if (storage::IsName(parent)) return parent;
  // An Iceberg table cannot be moved, and has no location until it is created.
  if (catalog::IsIcebergName(table)) return storage::Canonical(parent);
  if (storage::IsName(table)) return ParentFrom(storage::PhysicalPath(table), parent);
  // A relative path that does not exist yet would stay relative, and be unrelated to the other.
  if (!storage::IsRemote(table) && !storage::IsRemote(parent))
    return fs::relative(fs::absolute(parent), fs::absolute(table));
  const std::string from = storage::Canonical(table);
  std::string to = storage::Canonical(parent);
  if (!storage::IsRemote(from)) return to;
  const std::string bucket = from.substr(0, from.find('/', from.find("://") + 3)) + "/";
  return to.starts_with(bucket) ? fs::path(to).lexically_relative(from).string() : to;
}

// Each user chooses the names of Iceberg catalogs, so another may know this one by another.
bool IsInSameCatalog(const std::string& table, const std::string& parent) {
  if (!catalog::IsBareName(table) || !catalog::IsBareName(parent) || !catalog::IsIcebergName(table))
    return false;
  const catalog::Name own = catalog::ParseName(table);
  const catalog::Name other = catalog::ParseName(parent);
  return own.scheme == other.scheme && EqualsIgnoreCase(own.catalog, other.catalog);
}

Json ColumnsJson(const table::Definition& table, const std::vector<std::string>& names) {
  Json json = {{"version", kFormatVersion}, {"columns", names}};
  if (table.column_mapping() == table::ColumnMapping::kNone) return json;
  for (const std::string& name : names) {
    json["physicalNames"].push_back(
        table.columns()[RequireName(table.column_names(), name, table.path())].physical_name);
  }
  return json;
}

std::vector<std::string> ReadColumns(const table::Definition& table, const Json& json,
                                     bool lenient) {
  auto names = json.at("columns").get<std::vector<std::string>>();
  const auto physical = json.value("physicalNames", names);
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto& columns = table.columns();
    const auto found = std::ranges::find(columns, physical.at(i), &table::Field::physical_name);
    if (found != columns.end()) {
      names[i] = found->name;
    } else if (!lenient && !FindName(table.column_names(), names[i])) {
      throw Error(ErrorKind::kUsage,
                  Str("{} declares a key on {}, but has no such column", table.path(), names[i]),
                  Msg("drop the declaration: `lakekey key drop {}`", table.path()));
    }
  }
  if (names.empty() && !json.contains("parts")) throw std::out_of_range("it names no column");
  return names;
}

Json PartsJson(const table::Definition& table, const UniqueKey& key) {
  const KeyTemplate stored = ToTemplate(table, key);
  Json json = ColumnsJson(table, stored.columns);
  json["parts"] = stored.key.columns;
  if (!key.where.empty()) json["where"] = stored.key.where;
  return json;
}

UniqueKey ReadParts(const table::Definition& table, const Json& json, bool lenient) {
  return FromTemplate(
      table, {{json.at("parts"), json.value("where", "")}, ReadColumns(table, json, lenient)});
}

DeclaredKey ReadKey(const table::Definition& table, const Json& json, bool lenient) {
  DeclaredKey key{json.contains("parts") ? ReadParts(table, json, lenient).columns
                                         : ReadColumns(table, json, lenient),
                  json.value("allowNull", false)};
  try {
    key.rule = Rule::Parse({json.value("prefer", ""), json.value("latest", ""),
                            json.value("orderBy", ""), json.value("ties", "")});
  } catch (const Error& error) {
    throw std::out_of_range(error.what());  // The property is damaged, and no option is wrong.
  }
  return key;
}

void WriteOtherTable(const std::string& table, const std::string& other, const char* member,
                     Json& json) {
  json[member] = ParentFrom(table, other);
  if (IsInSameCatalog(table, other)) json["sameCatalog"] = true;
}

std::string ReadOtherTable(const std::string& table, const Json& json, const char* member) {
  auto other = json.at(member).get<std::string>();
  if (json.value("sameCatalog", false) && catalog::IsBareName(table) &&
      catalog::IsBareName(other)) {
    const catalog::Name own = catalog::ParseName(table);
    const catalog::Name name = catalog::ParseName(other);
    other = catalog::Name{own.scheme, own.catalog, name.schema, name.table}.url();
  }
  if (storage::IsRemote(other)) return other;
  if (!storage::IsRemote(table)) {
    const fs::path path = fs::weakly_canonical(fs::absolute(table) / other);
    return fs::path(table).is_absolute() ? path : fs::proximate(path);
  }
  if (!other.starts_with('/')) other = storage::Canonical(storage::JoinPath(table, other));
  if (!storage::IsName(table)) return other;
  return catalog::NamedCatalogOf(table).NameOfPlace(other, catalog::ParseName(table));
}

Reference ReadReference(const table::Definition& table, const Json& json, bool lenient) {
  return {ReadColumns(table, json, lenient), ReadOtherTable(table.path(), json, "parent"),
          json.at("parentColumns").get<std::vector<std::string>>()};
}

// The columns of the key come first, and then those of the period.
HistoryKey ReadHistoryKey(const table::Definition& table, const Json& json, bool lenient) {
  std::vector<std::string> columns = ReadColumns(table, json, lenient);
  const auto size = json.at("keySize").get<std::size_t>();
  if (size == 0) throw std::out_of_range("it names no column");
  HistoryKey key{.from = columns.at(size), .to = columns.at(size + 1)};
  if (columns.size() > size + 2) key.current = columns[size + 2];
  columns.resize(size);
  key.columns = std::move(columns);
  key.allow_null = json.value("allowNull", false);
  key.inclusive_end = json.value("inclusiveEnd", false);
  return key;
}

}  // namespace

Declarations ReadOwnDeclarations(const table::Definition& table, bool lenient) {
  Declarations declared;
  for (const auto& [name, text] : table.properties()) {
    if (name != kKeyProperty && name != kHistoryKeyProperty && !name.starts_with(kUniquePrefix) &&
        !name.starts_with(kReferencePrefix) && !name.starts_with(kChildPrefix)) {
      continue;
    }
    try {
      const Json json = Json::parse(text);
      const bool is_computed = name == kKeyProperty && json.contains("parts");
      if (json.at("version") != (is_computed ? kComputedKeyVersion : kFormatVersion)) {
        throw Error(ErrorKind::kUnsupported,
                    Str("the property {} of {} is from a later lakekey", name, table.path()),
                    "upgrade lakekey");
      }
      if (name == kKeyProperty) {
        (is_computed ? declared.computed_key : declared.key) = ReadKey(table, json, lenient);
      } else if (name.starts_with(kUniquePrefix)) {
        declared.unique_keys.push_back(ReadParts(table, json, lenient));
        declared.unique_properties.push_back(name);
      } else if (name == kHistoryKeyProperty) {
        declared.history = ReadHistoryKey(table, json, lenient);
      } else if (name.starts_with(kChildPrefix)) {
        declared.children.push_back(ReadOtherTable(table.path(), json, "child"));
        declared.child_properties.push_back(name);
      } else {
        declared.references.push_back(ReadReference(table, json, lenient));
        declared.reference_properties.push_back(name);
      }
    } catch (const Error&) {
      throw;
    } catch (const std::exception& error) {
      if (lenient) continue;
      throw Error(ErrorKind::kBadInput,
                  Str("the property {} of {} is damaged: {}", name, table.path(), error.what()),
                  Msg("drop it: `lakekey key drop {}`", table.path()));
    }
  }
  if (auto identifier = table.IdentifierColumns(); !declared.any_key() && !identifier.empty())
    declared.key = {std::move(identifier)};
  return declared;
}

Declarations ReadDeclarations(const table::Definition& table, bool lenient) {
  Declarations declared = ReadOwnDeclarations(table, lenient);
  for (const catalog::Constraint& constraint : catalog::ConstraintsOf(table.path())) {
    // The catalog may not have heard that a column is gone. Only check makes that an error.
    const auto columns = AsColumns(table, constraint.columns);
    if (!columns) continue;
    const Reference reference{*columns, constraint.parent, constraint.parent_columns};
    if (constraint.parent.empty()) {
      if (!declared.any_key()) declared.key = {*columns};
    } else if (std::ranges::none_of(declared.references,
                                    std::bind_front(IsSameReference, reference))) {
      declared.references.push_back(reference);
    }
  }
  return declared;
}

bool IsSameReference(const Reference& a, const Reference& b) {
  return a.parent == b.parent && std::ranges::equal(a.columns, b.columns, EqualsIgnoreCase) &&
         std::ranges::equal(a.parent_columns, b.parent_columns, EqualsIgnoreCase);
}

void Declare(const DeclaredKey& key, table::Transaction& transaction) {
  const table::DefinitionPtr table = transaction.definition();
  const bool is_computed = !AsColumns(*table, key.columns);
  Json json = is_computed ? PartsJson(*table, {key.columns}) : ColumnsJson(*table, key.columns);
  if (is_computed) json["version"] = kComputedKeyVersion;
  json["allowNull"] = key.allow_null;
  const RuleText rule = key.rule.Text();
  if (!rule.prefer.empty()) json["prefer"] = rule.prefer;
  if (!rule.latest.empty()) json["latest"] = rule.latest;
  if (!rule.order_by.empty()) json["orderBy"] = rule.order_by;
  if (!rule.ties.empty()) json["ties"] = rule.ties;
  transaction.SetProperty(kKeyProperty, json.dump());
  if (!is_computed) transaction.SetIdentifier(key.columns);
}

std::string Declare(const UniqueKey& key, table::Transaction& transaction) {
  const table::DefinitionPtr table = transaction.definition();
  const Declarations declared = ReadOwnDeclarations(*table, true);
  for (std::size_t i = 0; i < declared.unique_keys.size(); ++i) {
    if (IsSameKey(declared.unique_keys[i], key)) return declared.unique_properties[i];
  }
  // A key keeps its property when its columns are renamed, so that name may be taken.
  auto number = static_cast<std::uint32_t>(keys::HashBytes(DescribeUniqueKey(key)));
  const auto property = [&] { return Str("{}{:08x}", kUniquePrefix, number); };
  while (table->Property(property())) ++number;
  transaction.SetProperty(property(), PartsJson(*table, key).dump());
  return property();
}

std::vector<std::string> PropertiesOfOtherKeys(const Declarations& declared) {
  std::vector<std::string> properties = declared.unique_properties;
  if (declared.computed_key) properties.emplace_back(kKeyProperty);
  if (declared.history) properties.emplace_back(kHistoryKeyProperty);
  return properties;
}

std::vector<std::string> ColumnsOfProperty(const table::Definition& table,
                                           const std::string& property) {
  return ReadColumns(table, Json::parse(table.Property(property).value()), true);
}

void SetColumnsOfProperty(const std::string& property, const std::vector<std::string>& columns,
                          table::Transaction& transaction) {
  Json json = Json::parse(transaction.definition()->Property(property).value());
  Json renamed = ColumnsJson(*transaction.definition(), columns);
  renamed.erase("version");
  json.update(renamed);
  transaction.SetProperty(property, json.dump());
}

void DropKey(table::Transaction& transaction) {
  const table::DefinitionPtr table = transaction.definition();
  if (IsDeclared(*table, ReadOwnDeclarations(*table, true), table->IdentifierColumns()))
    transaction.SetIdentifier({});
  transaction.UnsetProperty(kKeyProperty);
}

void Declare(const Reference& reference, table::Transaction& transaction) {
  const table::DefinitionPtr table = transaction.definition();
  Json json = ColumnsJson(*table, reference.columns);
  WriteOtherTable(table->path(), reference.parent, "parent", json);
  json["parentColumns"] = reference.parent_columns;
  transaction.SetProperty(std::string(kReferencePrefix) + Join(reference.columns, ","),
                          json.dump());
}

void Declare(const HistoryKey& key, table::Transaction& transaction) {
  std::vector<std::string> columns = key.columns;
  columns.insert(columns.end(), {key.from, key.to});
  if (!key.current.empty()) columns.push_back(key.current);
  Json json = ColumnsJson(*transaction.definition(), columns);
  json["keySize"] = key.columns.size();
  json["allowNull"] = key.allow_null;
  json["inclusiveEnd"] = key.inclusive_end.value_or(false);
  transaction.SetProperty(kHistoryKeyProperty, json.dump());
}

void DeclareChild(const std::string& child, table::Transaction& transaction) {
  Json json = {{"version", kFormatVersion}};
  WriteOtherTable(transaction.definition()->path(), child, "child", json);
  transaction.SetProperty(std::string(kChildPrefix) + json["child"].get<std::string>(),
                          json.dump());
}

std::optional<std::vector<std::string>> AsColumns(const table::Definition& table,
                                                  const std::vector<std::string>& names) {
  std::vector<std::string> columns;
  for (const std::string& name : names) {
    auto at = FindName(table.column_names(), name);
    if (!at) at = FindName(table.column_names(), Unquote(name));
    if (!at) return std::nullopt;
    columns.push_back(table.column_names()[*at]);
  }
  return columns;
}

std::vector<std::string> RequireColumns(const table::Definition& table,
                                        const std::vector<std::string>& names) {
  std::vector<std::string> columns;
  for (const std::string& name : names) {
    const auto column = AsColumns(table, {name});
    if (!column) RequireName(table.column_names(), Unquote(name), table.path());
    if (std::ranges::count(columns, column->front()) > 0) {
      throw Error(ErrorKind::kUsage, Str("the key names {} twice", name), "name it once");
    }
    columns.push_back(column->front());
  }
  return columns;
}

bool IsDeclared(const table::Definition& table, const Declarations& declared,
                const std::vector<std::string>& names) {
  if (declared.computed_key) return AreSameParts(names, declared.computed_key->columns);
  const auto columns = AsColumns(table, names);
  return declared.key && columns && std::ranges::is_permutation(*columns, declared.key->columns);
}

Rule Completed(const Rule& given, Rule declared) {
  if (given.ties) declared.ties = given.ties;
  return given.ranks() ? given : declared;
}

Message RuleFlags(const Rule& rule, std::string_view lead) {
  const RuleText text = rule.Text();
  Message flags;
  for (const auto& [name, value] : {std::pair{"--prefer", text.prefer},
                                    {"--latest", text.latest},
                                    {"--order-by", text.order_by},
                                    {"--ties", text.ties}})
    flags += io::Flag(name, value, flags.empty() ? lead : " ");
  return flags;
}

Message DescribeKey(const DeclaredKey& key) {
  return Msg("{} key ({}){}", key.allow_null ? "unique" : "primary", Join(key.columns),
             RuleFlags(key.rule, ", "));
}

std::string DescribeUniqueKey(const UniqueKey& key) {
  return Str("unique key ({}){}{}", Join(key.columns), key.where.empty() ? "" : " where ",
             key.where);
}

std::vector<std::string> DescribeAll(const Declarations& declared) {
  std::vector<std::string> lines = Map(declared.unique_keys, DescribeUniqueKey);
  if (declared.any_key()) lines.insert(lines.begin(), DescribeKey(*declared.any_key()).text());
  if (declared.history) lines.push_back(Str("history key ({})", Join(declared.history->columns)));
  for (const Reference& reference : declared.references)
    lines.push_back("reference " + Describe(reference));
  return lines;
}

}  // namespace lakekey::index
