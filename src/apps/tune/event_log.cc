#include "apps/tune/event_log.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "io/file_names.h"
#include "storage/storage.h"

namespace lakekey::tune {
namespace {

constexpr std::size_t kMaxEventBytes = 256'000'000;

// Spark names rolled files events_<n>_<app>. A compacted file replaces all up to its own number.
std::vector<std::string> RolledBySpark(const std::string& folder,
                                       const std::vector<storage::Entry>& entries) {
  constexpr std::string_view kPrefix = "events_";
  std::map<std::int64_t, std::string> numbered;
  std::int64_t first = 1;
  for (const storage::Entry& entry : entries) {
    const std::string& name = entry.name;
    if (entry.is_folder || !name.starts_with(kPrefix)) continue;
    std::int32_t number = 0;
    const char* end = name.data() + name.size();
    if (*std::from_chars(name.data() + kPrefix.size(), end, number).ptr != '_') continue;
    if (name.ends_with(".compact")) {
      numbered[number] = name;
      first = std::max<std::int64_t>(first, number);
    } else {
      numbered.try_emplace(number, name);
    }
  }
  std::vector<std::string> files;
  for (auto file = numbered.lower_bound(first); file != numbered.end(); ++file, ++first) {
    if (file->first != first) {
      throw Error(ErrorKind::kBadInput, Str("{} lacks the file events_{}_*", folder, first),
                  "copy the whole folder of the log");
    }
    files.push_back(storage::JoinPath(folder, file->second));
  }
  return files;
}

// Databricks names rolled files eventlog-<date>--<time>.gz, and the newest one eventlog.
std::vector<std::string> RolledByDatabricks(const std::string& folder,
                                            const std::vector<storage::Entry>& entries) {
  std::vector<std::string> files;
  std::string newest;
  for (const storage::Entry& entry : entries) {
    if (entry.is_folder) continue;
    const std::string path = storage::JoinPath(folder, entry.name);
    if (entry.name.starts_with("eventlog-20")) files.push_back(path);
    if (entry.name == "eventlog" || entry.name == "eventlog.gz") newest = path;
  }
  if (!newest.empty()) files.push_back(newest);
  return files;
}

// The files of one log, in the order in which they were written.
std::vector<std::string> FindLogFiles(const std::string& path) {
  storage::Storage& store = storage::For(path);
  const auto found = store.Stat(path);
  if (!found) {
    throw Error(ErrorKind::kNotFound, Str("{} does not exist", path),
                "with spark.eventLog.enabled=true, Spark writes a log into spark.eventLog.dir");
  }
  if (!found->is_folder) return {path};
  std::vector<storage::Entry> entries = store.List(path, "");
  std::erase_if(entries, [](const storage::Entry& entry) {
    return io::IsHidden(entry.name) || entry.name.starts_with("appstatus_");
  });
  if (auto files = RolledBySpark(path, entries); !files.empty()) return files;
  if (auto files = RolledByDatabricks(path, entries); !files.empty()) return files;
  if (entries.empty()) {
    throw Error(ErrorKind::kNotFound, Str("{} holds no event log", path),
                "run the job with spark.eventLog.enabled=true and this as spark.eventLog.dir");
  }
  const auto newest = std::ranges::max(entries, {}, &storage::Entry::modified_ms);
  const std::string inner = storage::JoinPath(path, newest.name);
  if (entries.size() == 1) return FindLogFiles(inner);
  throw Error(ErrorKind::kUsage,
              Str("{} holds {} files or folders, and is not one log", path, entries.size()),
              Str("name one, such as {}", ShellWord(inner)));
}

class EventLines {
 public:
  EventLines(const std::string& path, const std::function<void(const Field&)>& visit)
      : path_(path), visit_(visit) {}

  void Add(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::string_view part = bytes.substr(0, bytes.find('\n'));
      is_too_long_ |= line_.size() + part.size() > kMaxEventBytes;
      if (!is_too_long_) line_ += part;
      if (number_ == 1 && !Trim(line_).empty() && !Trim(line_).starts_with('{')) ThrowNoEvent();
      if (part.size() == bytes.size()) return;
      if (!EndLine()) ThrowNoEvent();
      bytes.remove_prefix(part.size() + 1);
    }
  }

  /// Parses the buffered line. Returns false if it is not an event.
  bool EndLine() {
    if (!Trim(line_).empty() || is_too_long_) {
      const Field event = is_too_long_ ? Field(simdjson::CAPACITY) : parser_.parse(line_);
      if (is_too_long_ || event.error() == simdjson::DEPTH_ERROR) {
        ++skipped_;
      } else if (TextOf(event["Event"]).empty()) {
        return false;
      } else {
        visit_(event);
      }
    }
    line_.clear();
    is_too_long_ = false;
    ++number_;
    return true;
  }

  std::int64_t skipped() const { return skipped_; }

 private:
  // The line is not shown, because it may hold a password.
  [[noreturn]] void ThrowNoEvent() const {
    if (number_ == 1) {
      throw Error(ErrorKind::kBadInput, Str("{} is not a Spark event log", path_),
                  "give what Spark writes into spark.eventLog.dir, not the driver's output; "
                  "unzip a download from the history server first");
    }
    throw Error(ErrorKind::kBadInput, Str("{}, line {}: this is not a Spark event", path_, number_),
                "copy the log again, or remove the line");
  }

  const std::string& path_;
  const std::function<void(const Field&)>& visit_;
  simdjson::dom::parser parser_;
  std::string line_;
  bool is_too_long_ = false;
  std::int64_t number_ = 1;
  std::int64_t skipped_ = 0;
};

}  // namespace

std::vector<std::string> ReadEvents(const Context& context, const std::string& log,
                                    const std::function<void(const Field&)>& visit) {
  std::vector<std::string> warnings;
  const std::vector<std::string> files = FindLogFiles(log);
  for (const std::string& path : files) {
    EventLines lines(path, visit);
    const bool is_whole = Decompress(context, path, [&](std::string_view bytes) {
      context.CheckCancelled();
      lines.Add(bytes);
    });
    if (!lines.EndLine() || !is_whole) {
      if (&path != &files.back()) {
        throw Error(ErrorKind::kBadInput, Str("{} is cut short, but later files follow", path),
                    "copy the whole folder of the log again");
      }
      warnings.push_back(Str("{} is cut short, and was read up to its last whole event", path));
    }
    if (path.ends_with(".compact")) {
      warnings.push_back(Str("{} is compacted, so it lacks the jobs that had ended", path));
    }
    if (lines.skipped() > 0) {
      warnings.push_back(Str("{}: left out {} longer than {} or nested over 1,024 deep", path,
                             Counted(lines.skipped(), "event"), ByteSize(kMaxEventBytes)));
    }
  }
  return warnings;
}

}  // namespace lakekey::tune
