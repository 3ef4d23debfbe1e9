#include "apps/pipeline/script_files.h"

#include "base/error.h"
#include "base/text.h"
#include "io/file_names.h"
#include "storage/storage.h"

namespace lakekey::pipeline {
namespace {

void FindScripts(const std::string& folder, int depth, std::vector<std::string>& paths) {
  constexpr int kMaxDepth = 32;
  if (depth > kMaxDepth) {
    throw Error(ErrorKind::kLimit, Str("{} is over {} folders deep", folder, kMaxDepth),
                "look for a link that leads back to its own folder");
  }
  for (const storage::Entry& entry : storage::For(folder).List(folder, "")) {
    if (io::IsHidden(entry.name)) continue;
    const std::string path = storage::JoinPath(folder, entry.name);
    if (entry.is_folder) {
      FindScripts(path, depth + 1, paths);
    } else if (Lower(entry.name).ends_with(".sql")) {
      paths.push_back(path);
    }
  }
}

}  // namespace

std::vector<std::unique_ptr<Script>> ReadScripts(const std::vector<std::string>& paths,
                                                 const Parameters& parameters) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    const auto entry = storage::For(path).Stat(path);
    const std::size_t before = files.size();
    if (entry) entry->is_folder ? FindScripts(path, 0, files) : files.push_back(path);
    if (files.size() > before) continue;
    throw Error(ErrorKind::kNotFound,
                entry ? Str("{} holds no .sql file", path) : Str("{} does not exist", path),
                "give the pipeline's SQL files, or their folder");
  }
  std::vector<std::unique_ptr<Script>> scripts;
  for (const std::string& file : files) {
    storage::Storage& storage = storage::For(file);
    CheckScriptSize(file, storage.Open(file)->size());
    scripts.push_back(std::make_unique<Script>(file, storage.ReadAll(file), parameters));
  }
  return scripts;
}

}  // namespace lakekey::pipeline
