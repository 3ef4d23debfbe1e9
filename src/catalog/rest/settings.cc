#include "catalog/rest/settings.h"

#include <unistd.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "storage/object/bucket.h"
#include "storage/storage.h"

namespace lakekey::catalog::rest {
namespace {

// By the names of catalogs.
using Sections = std::map<std::string, Settings>;

// A variable cannot hold a hyphen, so the two are one in names.
std::string Hyphenated(std::string_view name) { return ReplaceAll(Lower(name), "_", "-"); }

void Put(Settings& settings, const std::string& key, std::string value) {
  settings[key.starts_with("header.") ? key : Hyphenated(key)] = std::move(value);
}

// `visits` bounds the work, since aliases can make a small file a vast or endless tree.
void Flatten(const YAML::Node& node, const std::string& key, Settings& settings, int& visits) {
  constexpr int kMaxVisits = 2000;
  if (++visits > kMaxVisits) throw YAML::Exception(node.Mark(), "");
  if (node.IsScalar()) Put(settings, key, node.Scalar());
  if (!node.IsMap()) return;
  for (const auto& item : node) {
    Flatten(item.second, (key.empty() ? "" : key + ".") + Lower(item.first.Scalar()), settings,
            visits);
  }
}

// Returns whether the file holds anything.
bool ReadYaml(const std::string& path, Sections& sections) {
  try {
    const YAML::Node root = YAML::Load(storage::Local().ReadAll(path));
    if (root.IsNull()) return false;
    if (!root.IsMap()) throw YAML::Exception(root.Mark(), "");
    for (const auto& part : root) {
      if (Lower(part.first.Scalar()) != "catalog" || part.second.IsNull()) continue;
      if (!part.second.IsMap()) throw YAML::Exception(part.second.Mark(), "");
      for (const auto& catalog : part.second) {
        int visits = 0;
        Flatten(catalog.second, "", sections[Hyphenated(catalog.first.Scalar())], visits);
      }
    }
    return true;
  } catch (const YAML::Exception& error) {
    // Its text may quote a secret.
    throw Error(ErrorKind::kUsage,
                Str("{} is not a configuration of catalogs, at line {}", path, error.mark.line + 1),
                "write it as YAML, with each catalog's settings under catalog: and its name");
  }
}

void ReadFirstFile(Sections& sections) {
  for (const std::string& folder :
       {storage::Setting("PYICEBERG_HOME"), storage::Setting("HOME"), std::string(".")}) {
    const std::string path = storage::JoinPath(folder, ".pyiceberg.yaml");
    std::error_code missing;
    if (!folder.empty() && std::filesystem::is_regular_file(path, missing) &&
        ReadYaml(path, sections))
      return;
  }
}

void ReadVariables(Sections& sections) {
  constexpr std::string_view kStart = "pyiceberg_catalog__";
  for (char* const* each = environ; *each != nullptr; ++each) {
    const std::string_view variable = *each;
    const std::size_t equals = variable.find('=');
    if (!EqualsIgnoreCase(variable.substr(0, kStart.size()), kStart)) continue;
    const std::string_view name = variable.substr(kStart.size(), equals - kStart.size());
    const std::size_t end = name.find("__");
    if (end == std::string_view::npos || equals == std::string_view::npos) continue;
    sections[Hyphenated(name.substr(0, end))]
            [ReplaceAll(Hyphenated(name.substr(end + 2)), "--", ".")] = variable.substr(equals + 1);
  }
}

std::string UriVariable(const std::string& catalog) {
  std::string name = ReplaceAll(catalog, "-", "_");
  std::ranges::transform(name, name.begin(), [](char c) { return IsLetter(c) ? c & ~0x20 : c; });
  return Str("PYICEBERG_CATALOG__{}__URI", name);
}

}  // namespace

Settings ReadSettings(const std::string& catalog) {
  Sections sections;
  ReadFirstFile(sections);
  ReadVariables(sections);
  std::vector<std::string> others;
  for (const auto& [name, settings] : sections) {
    if (name != Hyphenated(catalog)) others.push_back(name);
  }
  const Settings& settings = sections[Hyphenated(catalog)];
  const std::string uri = Lower(FirstOf(settings, {"uri"}));
  std::string type = Lower(FirstOf(settings, {"type"}));
  if (type.empty() && uri.starts_with("thrift")) type = "hive";
  if (type.empty() && (uri.starts_with("sqlite") || uri.starts_with("postgresql"))) type = "sql";
  if (!type.empty() && type != "rest") {
    throw Error(
        ErrorKind::kUnsupported,
        Str("the catalog {} is of the type {}, and lakekey uses only REST catalogs", catalog, type),
        type == "glue" ? "set type to rest, uri to https://glue.REGION.amazonaws.com/iceberg"
                         ", rest.sigv4-enabled to true and rest.signing-name to glue"
                       : "put a REST catalog in front of it, or to read a table, give the "
                         "path of its metadata.json");
  }
  if (uri.empty()) {
    const auto nearest = NearestName(others, catalog);
    throw Error(ErrorKind::kUsage, Str("no Iceberg catalog called {} is configured", catalog),
                nearest ? Str("did you mean {}?", *nearest)
                        : Str("set {} to its URL, or give it a uri in .pyiceberg.yaml",
                              UriVariable(catalog)));
  }
  return settings;
}

std::string FirstOf(const Settings& settings, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (const auto found = settings.find(key); found != settings.end() && !found->second.empty())
      return found->second;
  }
  return "";
}

bool IsOn(const Settings& settings, std::string_view key) {
  constexpr std::array<std::string_view, 6> kYes = {"true", "t", "yes", "y", "on", "1"};
  return std::ranges::count(kYes, Lower(FirstOf(settings, {key}))) > 0;
}

Settings Overlaid(Settings settings, const Settings& others) {
  for (const auto& [key, value] : others) settings[key] = value;
  return settings;
}

}  // namespace lakekey::catalog::rest
