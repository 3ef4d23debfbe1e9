#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/context.h"
#include "storage/storage.h"
#include "table/snapshot.h"

namespace lakekey::index {

/// The folder in a table that holds one cache folder for each key.
inline constexpr const char* kCacheFolder = "_lakekey";
/// The format version of runs. Files of a later version are skipped, and made again.
inline constexpr int kCacheVersion = 2;

struct CacheFile {
  std::string path;
  std::int64_t sequence = 0;  ///< The sequence number of the table, when the file was written.
  std::int64_t size = 0;
  std::int64_t modified_ms = 0;
};

/// The cached files about one key of one table: in the table, or in the user's cache folder where
/// the table is read-only. Nothing here is needed for a right answer, so failures only warn.
class IndexCacheDir {
 public:
  /// `subject` says exactly what the files are about, apart from the table.
  IndexCacheDir(const Context& context, const table::Definition& table, const std::string& subject);

  const Context& context() const { return context_; }
  /// The table and the subject. It is also the signature of files of version 1.
  const std::string& title() const { return title_; }
  /// The title and the version. Every run repeats this, and one that does not is ignored.
  const std::string& signature() const { return signature_; }
  /// The name of the cache folder.
  const std::string& name() const { return name_; }

  /// Lists the files whose names have that ending, the newest first.
  std::vector<CacheFile> List(std::string_view ending) const;
  std::string NewPath(const table::Snapshot& snapshot, std::string_view ending) const;
  std::string NewPath(std::int64_t sequence, std::string_view ending) const;
  void Remove(const std::string& path) const;
  /// Runs a step that writes to the cache folder, and turns its failure into a warning.
  void Write(const std::function<void()>& step) const;

 private:
  void Try(const std::function<void()>& step) const;

  const Context& context_;
  std::string title_;
  std::string signature_;
  std::string name_;
  std::vector<std::string> folders_;
  mutable std::size_t written_ = 0;  // The index in folders_ of the folder to write to.
};

/// Runs both steps: at once if they wait for the store that holds `table`, and else in turn.
void Overlap(const Context& context, const std::string& table, const std::function<void()>& first,
             const std::function<void()>& second);

/// A table's cache folders. Links are skipped, since their targets may belong to someone else.
std::vector<std::string> ListCacheDirs(const std::string& table);
/// The files in a folder whose names end so, the newest first.
std::vector<CacheFile> ListCacheDir(const std::string& folder, std::string_view ending);

/// The physical names, types and places of some columns. Where one changes, so may a file's keys.
std::string DescribeColumns(const table::Definition& table, const std::vector<std::string>& names);

/// lakekey's folder among the user's caches, which need not exist. Empty if the user has no home.
std::string UserCache();

}  // namespace lakekey::index
