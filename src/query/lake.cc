#include "query/lake.h"

#include <algorithm>
#include <filesystem>
#include <span>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "io/file_names.h"
#include "io/pipes.h"
#include "io/table_folders.h"
#include "sql/lexer.h"
#include "storage/storage.h"

namespace lakekey::query {
namespace {

constexpr std::size_t kMaxParts = 3;

std::vector<storage::Entry> Visible(const std::string& folder) {
  std::vector<storage::Entry> entries = storage::For(folder).List(folder, "");
  std::erase_if(entries, [&](const storage::Entry& entry) {
    return entry.name.starts_with('.') ||
           (entry.size == 0 && io::IsPipe(storage::JoinPath(folder, entry.name)));
  });
  return entries;
}

std::string Within(const std::string& folder, const std::string& name) {
  return folder == "." ? name : storage::JoinPath(folder, name);
}

// "orders" for orders.csv.gz, and "" for what is no data file.
std::string Stem(std::string name) {
  if (!io::FormatOf(name)) return "";
  if (io::CompressionOf(name) != format::Compression::kNone) name.erase(name.rfind('.'));
  return name.erase(name.rfind('.'));
}

// A table of any format, or the folder that Spark, Hive or DuckDB leave when they write one.
bool IsTableFolder(const std::string& folder) {
  if (catalog::IsTable(folder)) return true;
  const std::vector<storage::Entry> entries = storage::For(folder).List(folder, "");
  const auto is_part = [](const storage::Entry& entry) {
    return entry.is_folder ? Contains(entry.name, "=") && !io::IsHidden(entry.name)
                           : entry.name.starts_with("part-") || entry.name.starts_with("data_0.");
  };
  return std::ranges::any_of(entries, is_part) || catalog::TableKindOf(folder, entries);
}

// An exact match, or else the first that differs only in case.
std::optional<std::string> FindFolder(const std::string& folder, const std::string& name) {
  std::optional<std::string> found;
  for (const storage::Entry& entry : Visible(folder)) {
    if (entry.is_folder && (entry.name == name || (!found && EqualsIgnoreCase(entry.name, name))))
      found = entry.name;
  }
  return found;
}

std::optional<LakeEntry> FindIn(const std::string& folder, const TableName& schema,
                                const std::string& name) {
  // Listing a folder of many tables costs more than a small query does.
  const bool is_plain = !name.empty() && !name.starts_with('.') &&
                        name.find_first_of(std::string_view("/\0", 2)) == std::string::npos;
  std::error_code missing;
  if (const std::string path = Within(folder, name); is_plain && !storage::IsRemote(folder) &&
                                                     std::filesystem::is_directory(path, missing) &&
                                                     IsTableFolder(path)) {
    LakeEntry entry{schema, path};
    entry.name.push_back(name);
    return entry;
  }
  std::vector<LakeEntry> found;
  for (const storage::Entry& entry : Visible(folder)) {
    const std::string own = entry.is_folder ? entry.name : Stem(entry.name);
    const bool is_meant = EqualsIgnoreCase(own, name) || entry.name == name;
    const std::string path = Within(folder, entry.name);
    if (own.empty() || !is_meant || (entry.is_folder && !IsTableFolder(path))) continue;
    found.push_back({schema, path});
    found.back().name.push_back(entry.name == name ? name : own);
    // A table that lakekey or Spark made of a file goes before that file.
    if (entry.is_folder && entry.name == name) return found.back();
  }
  if (found.size() > 1) {
    throw Error(ErrorKind::kUsage, Str("{} may mean {} or {}", name, found[0].path, found[1].path),
                Str("name the one you mean in quotes, as in FROM {}",
                    Quote(std::filesystem::path(found[0].path).filename().string(), '"')));
  }
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

// A folder that cannot be read is listed as a table, so that only those who open it fail.
bool IsSchema(const std::string& folder) {
  try {
    return !IsTableFolder(folder);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kIo) throw;
    return false;
  }
}

void Collect(const std::string& folder, const TableName& schema, const KnownTables& is_known,
             std::vector<LakeEntry>& all) {
  const std::vector<storage::Entry> entries = Visible(folder);
  for (const storage::Entry& entry : entries) {
    if (io::IsHidden(entry.name)) continue;
    LakeEntry item{schema, Within(folder, entry.name)};
    item.name.push_back(entry.is_folder ? entry.name : Stem(entry.name));
    if (item.name.back().empty()) continue;
    if (entry.is_folder && !is_known(item) && IsSchema(item.path)) {
      if (item.name.size() < kMaxParts) Collect(item.path, item.name, is_known, all);
    } else {
      all.push_back(std::move(item));
    }
  }
}

// In a lake that is a schema of a catalog, its own tables go by one part and others by three.
TableName ShortenIn(const catalog::Name& lake, TableName name) {
  if (name.size() == 2) name.insert(name.begin(), lake.catalog);
  const bool is_own = name.size() == kMaxParts && EqualsIgnoreCase(name[0], lake.catalog) &&
                      EqualsIgnoreCase(name[1], lake.schema);
  return is_own ? TableName{name.back()} : name;
}

catalog::Name InFull(const catalog::Name& lake, const TableName& name) {
  return name.size() == 1 ? lake.Sibling(name[0])
                          : catalog::Name{lake.scheme, name[0], name[1], name[2]};
}

LakeEntry EntryIn(const catalog::Name& lake, const catalog::Name& table) {
  return {ShortenIn(lake, {table.catalog, table.schema, table.table}), table.url()};
}

std::optional<LakeEntry> LocateIn(const catalog::Name& lake, const TableName& name) {
  if (name.size() > kMaxParts) return std::nullopt;
  const catalog::Name wanted = InFull(lake, name);
  if (wanted.table.empty() || !catalog::IsWellFormed(wanted) ||
      catalog::IsSideTable(Lower(wanted.table)))
    return std::nullopt;
  catalog::NamedCatalog& tables = catalog::NamedCatalogOf(lake.scheme);
  if (const auto table = tables.LookUp(wanted)) return EntryIn(lake, *table);
  // Some servers mind the case of letters, and SQL does not.
  for (const catalog::Name& table : tables.ListTables(wanted)) {
    if (EqualsIgnoreCase(table.table, wanted.table)) return EntryIn(lake, table);
  }
  return std::nullopt;
}

void RequireLake(const std::string& path) {
  if (storage::IsName(path)) {
    const catalog::Name name = catalog::ParseLakeName(path);
    if (name.table.empty() && name.below.empty() && catalog::NamedCatalogOf(path).HasSchema(name))
      return;
    throw Error(
        ErrorKind::kNotFound, Str("the lake {} is not a schema of the catalog", path),
        Msg("give `--lake` the one that holds the tables, as {}CATALOG.SCHEMA", name.scheme));
  }
  const auto folder = storage::For(path).Stat(path);
  if (!folder || !folder->is_folder) {
    throw Error(ErrorKind::kNotFound, Str("the lake {} is not a folder", path),
                Msg("give `--lake` the folder that holds the tables"));
  }
}

}  // namespace

std::string Describe(const TableName& name) { return sql::DottedName(name); }

Lake::Lake(LakeOptions options) : options_(std::move(options)) {
  RequireLake(options_.path);
  if (storage::IsName(options_.path)) schema_ = catalog::ParseLakeName(options_.path);
  const std::vector<std::string> only = std::exchange(options_.only, {});
  for (const std::string& text : only) {
    const std::size_t open = text.ends_with(')') ? text.find('(') : std::string::npos;
    LakeEntry entry = Require(SplitName(text.substr(0, open), "\"`"));
    if (open != std::string::npos) {
      for (const std::string& column : SplitList(text.substr(open + 1, text.size() - open - 2))) {
        entry.columns.push_back(Unquote(column));
      }
      if (entry.columns.empty()) {
        throw Error(ErrorKind::kUsage, Str("{} lists no columns", text),
                    "name some, or leave out the brackets to allow all");
      }
    }
    listed_.push_back(std::move(entry));
  }
  options_.only = only;
}

std::vector<LakeEntry> Lake::List() const {
  return List([](const LakeEntry& /*folder*/) { return false; });
}

std::vector<LakeEntry> Lake::List(const KnownTables& is_known) const {
  std::vector<LakeEntry> all = listed_;
  if (options_.only.empty() && schema_) {
    all = Map(catalog::NamedCatalogOf(schema_->scheme).ListTables(*schema_),
              std::bind_front(EntryIn, *schema_));
    std::erase_if(all,
                  [](const LakeEntry& entry) { return catalog::IsSideTable(entry.name.back()); });
  } else if (options_.only.empty()) {
    Collect(options_.path, {}, is_known, all);
  }
  std::erase_if(all, [&](const LakeEntry& entry) { return !Admit(entry); });
  std::ranges::stable_sort(all, {}, &LakeEntry::name);
  // Files that share a name with something else go by their whole names.
  for (std::size_t first = 0, end = 1; first < all.size(); first = end++) {
    while (end < all.size() && all[end].name == all[first].name) ++end;
    for (std::size_t i = first; i < end && end - first > 1; ++i) {
      all[i].name.back() = std::filesystem::path(all[i].path).filename().string();
    }
  }
  return all;
}

TableName Lake::Shorten(TableName name) const {
  if (schema_) return ShortenIn(*schema_, std::move(name));
  std::string folder = options_.path;
  for (std::size_t i = 0; i + 1 < name.size();) {
    if (const auto found = FindFolder(folder, name[i])) {
      name[i] = *found;
    } else if (name.size() == kMaxParts && i == 0) {
      name.erase(name.begin());
      continue;
    } else if (EqualsIgnoreCase(name[i], "main") || EqualsIgnoreCase(name[i], "default")) {
      name.erase(name.begin() + static_cast<std::ptrdiff_t>(i));
      continue;
    }
    folder = Within(folder, name[i++]);
  }
  return name;
}

std::optional<LakeEntry> Lake::Locate(const TableName& name) const {
  if (schema_) {
    // A confined lake does not even tell what other schemas hold.
    // Nor does it show a branch or a tag, which may hold rows that were since removed.
    if (options_.confined && (name.size() > 1 || !catalog::IsPart(name[0]))) return std::nullopt;
    return LocateIn(*schema_, name);
  }
  std::string folder = options_.path;
  TableName schema;
  for (const std::string& part : std::span(name).first(name.size() - 1)) {
    const auto found = FindFolder(folder, part);
    // The files of a Delta table include rows that it has removed.
    if (!found || catalog::IsTable(Within(folder, *found))) return std::nullopt;
    folder = Within(folder, *found);
    schema.push_back(*found);
  }
  return FindIn(folder, schema, name.back());
}

std::optional<LakeEntry> Lake::Admit(LakeEntry entry) const {
  if (options_.confined && !Holds(entry.path)) return std::nullopt;
  if (options_.only.empty()) return entry;
  const auto listed = std::ranges::find(listed_, entry.path, &LakeEntry::path);
  return listed == listed_.end() ? std::nullopt : std::optional(*listed);
}

std::optional<LakeEntry> Lake::Find(const TableName& name) const {
  if (name.empty()) return std::nullopt;
  if (const auto entry = Locate(Shorten(name))) return Admit(*entry);
  // As in DuckDB, orders.csv needs no quotes.
  const std::string path = Join(name, ".");
  if (const auto entry = name.size() > 1 ? Locate({path}) : std::nullopt) return Admit(*entry);
  if (options_.confined || name.size() > 1 || path.find_first_of("/.*?") == std::string::npos) {
    return std::nullopt;
  }
  const bool is_whole = path.starts_with('/') || Contains(path, "://") || schema_;
  const std::string inside = is_whole ? path : Within(options_.path, path);
  const std::string fixed = inside.substr(0, inside.rfind('/', inside.find_first_of("*?[")) + 1);
  const bool is_inside =
      storage::For(inside).Stat(inside) || (path.find_first_of("*?[") != std::string::npos &&
                                            (fixed.empty() || storage::For(fixed).Stat(fixed)));
  return Admit({name, is_inside ? inside : path});
}

LakeEntry Lake::Require(const TableName& name) const {
  if (auto entry = Find(name)) return std::move(*entry);
  std::vector<std::string> names;
  for (const LakeEntry& entry : List()) names.push_back(Describe(entry.name));
  const std::string wanted = Describe(name);
  std::string hint = "SHOW TABLES lists those that there are";
  const auto in_schema = std::ranges::find_if(
      names, [&](const std::string& other) { return Lower(other).ends_with("." + Lower(wanted)); });
  if (const auto nearest = in_schema != names.end() ? *in_schema : NearestName(names, wanted)) {
    hint = Str("did you mean {}?", *nearest);
  } else if (!options_.confined && name.size() == 1 && !schema_ &&
             FindFolder(options_.path, name[0])) {
    hint = Str("that folder is a schema; to read its files as one table, write FROM {}",
               Quote(name[0] + "/", '\''));
  }
  throw Error(
      ErrorKind::kNotFound,
      Str("there is no table {} in {}", wanted, options_.confined ? "the lake" : options_.path),
      hint);
}

std::string Lake::PathFor(const TableName& name) const {
  if (schema_) {
    const auto entry = Locate(Shorten(name));
    return entry ? entry->path : InFull(*schema_, Shorten(name)).url();
  }
  std::string path = options_.path;
  for (const std::string& part : Shorten(name)) {
    if (part.empty() || part.starts_with('.') || part.find_first_of("/=") != std::string::npos) {
      throw Error(ErrorKind::kUsage, Str("{} cannot be the name of a table", Describe(name)),
                  "leave out slashes, equals signs and leading dots");
    }
    path = Within(path, FindFolder(path, part).value_or(part));
  }
  return path;
}

bool Lake::Holds(const std::string& path) const {
  if (schema_) {
    if (!storage::IsName(path)) return false;
    const catalog::Name name = catalog::ParseName(path);
    return Shorten({name.catalog, name.schema, name.table}).size() == 1 &&
           (name.below.empty() || storage::Canonical(path).starts_with(
                                      storage::JoinPath(storage::Canonical(name.url()), "")));
  }
  const auto real = [](const std::string& given) {
    return !Contains(given, "://")
               ? std::filesystem::weakly_canonical(std::filesystem::absolute(given))
               : std::filesystem::path(given).lexically_normal();
  };
  const std::filesystem::path relative = real(path).lexically_relative(real(options_.path));
  return !relative.empty() && *relative.begin() != "..";
}

}  // namespace lakekey::query
