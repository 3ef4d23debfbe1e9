#include "apps/server/sandbox/confine.h"

#include <poll.h>

#include <algorithm>
#include <set>

#include "apps/server/sandbox/child.h"
#include "base/context.h"
#include "base/deferred_libraries.h"
#include "base/error.h"
#include "base/packing.h"
#include "query/lake_table.h"
#include "sql/duckdb/duckdb_api.h"
#include "storage/storage.h"

namespace lakekey::sandbox {
namespace {

constexpr std::int64_t kUsualMemoryBytes = 2'000'000'000;
constexpr std::int64_t kLeastMemoryBytes = 128'000'000;

// Opens the tables whose columns are listed. A failure is its kind's number, message and hint.
std::string TryLake(LakeOptions options, const TableLists& lists, const Resources& resources) {
  std::string failure;
  std::string whose;
  try {
    const Context context(resources);
    sql::Connection connection(sql::Database({.memory_limit_bytes = context.memory_limit_bytes()}));
    std::set<std::vector<std::string>> tried;
    const auto attempt = [&] {
      if (!tried.insert(options.only).second) return;
      const query::Lake lake(options);
      query::Workspace workspace{context, lake, connection};
      for (const query::LakeEntry& entry : lake.List()) {
        if (!entry.columns.empty()) query::LakeTable::Open(workspace, entry, {}, nullptr);
      }
    };
    attempt();
    for (const auto& [user, only] : lists) {
      whose = Str("for the user {}, ", user);
      options.only = only;
      attempt();
    }
  } catch (const Error& error) {
    Pack(failure, error.kind());
    PackText(failure, whose + error.what());
    PackText(failure, error.hint());
  }
  return failure;
}

// Even this may start threads, in the client of an object store.
void TryLakeInChild(const LakeOptions& lake, const TableLists& lists,
                    std::chrono::milliseconds time, const Resources& limits) {
  Child child({time, limits.memory_limit_bytes, limits.temp_dir}, [&](const std::string& folder) {
    return TryLake(lake, lists, OfChild(limits, folder));
  });
  while (true) {
    if (const auto failure = child.Step()) {
      if (failure->empty()) return;
      Unpacker fields(*failure);
      throw Error{fields.Next<ErrorKind>(), std::string(fields.Text()), std::string(fields.Text())};
    }
    pollfd news = {.fd = child.fd(), .events = POLLIN};
    poll(&news, 1, Child::kStepMilliseconds);
  }
}

}  // namespace

void Confine(const char* command, LakeOptions& lake, const QueryOptions& query,
             Resources& resources, const TableLists& lists) {
  LoadDeferred("");  // Otherwise each forked process would.
  RefuseIf(lake.path.empty(), Str("{} needs a lake", command).c_str(),
           "name its folder with `--lake DIR`");
  RefuseIf(query.timeout.count() <= 0, Str("{} needs a time limit", command).c_str(),
           "give `--timeout`, such as 30s");
  const Context usual(resources);
  std::int64_t& memory = resources.memory_limit_bytes;
  if (memory == 0) memory = std::min(kUsualMemoryBytes, usual.memory_limit_bytes());
  RefuseIf(memory < kLeastMemoryBytes, "no query would fit", "give `--memory-limit 128MB` or more");
  resources.temp_dir = usual.temp_dir();
  lake.confined = true;
  // query::Redactor knows a message about a table by the table's path, which a bare name is not.
  const auto lists_columns = [](const std::string& table) { return table.ends_with(')'); };
  const bool may_hide_columns = !lists.empty() || std::ranges::any_of(lake.only, lists_columns);
  if (!storage::IsRemote(lake.path) && may_hide_columns) lake.path = storage::Canonical(lake.path);
  TryLakeInChild(lake, lists, query.timeout, resources);
  using sql::duckdb_vector_size;
  DUCKDB(vector_size)();
}

Resources OfChild(const Resources& limits, const std::string& folder) {
  return {.threads = limits.threads,
          .memory_limit_bytes = limits.memory_limit_bytes / 2,
          .temp_dir = folder,
          .stress = limits.stress};
}

}  // namespace lakekey::sandbox
