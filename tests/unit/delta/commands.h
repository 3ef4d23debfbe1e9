#pragma once

// The fixture for commands that change a table.

#include "delta/tables.h"
#include "faulty_storage.h"
#include "lakekey/cat.h"
#include "lakekey/dedup.h"
#include "lakekey/key.h"

namespace lakekey::delta {

namespace fs = std::filesystem;
using test::Fault;
using test::FaultyStorage;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

inline Rows Both(Rows rows, const Rows& more) {
  rows.insert(rows.end(), more.begin(), more.end());
  std::ranges::sort(rows);
  return rows;
}

class DeltaCommand : public TableTest {
 protected:
  // With one thread, a run makes its storage calls in the same order each time.
  static Resources OneThread() { return {.threads = 1}; }

  // Keeps the greatest id of each zone.
  DedupOptions Fix(bool with_quarantine = false) const {
    DedupOptions options{.source = {.path = path},
                         .key = {"zone"},
                         .rule = Rule::Latest({"id"}),
                         .in_place = true,
                         .resources = OneThread()};
    if (with_quarantine) options.quarantine = {.path = quarantine};
    return options;
  }

  void Declare(const std::string& column) const {
    AddKeys({.table = path, .key = {{column}}, .resources = OneThread()});
  }

  // Copies rows to the table.
  std::function<void()> Load(const std::string& csv, Output output) const {
    const std::string file = folder / "rows.csv";
    storage::Local().Put(file, "id,zone\n" + csv, storage::Durability::kCache);
    output.path = path;
    return [=] { Cat({.source = {.path = file}, .output = output, .resources = OneThread()}); };
  }

  Rows RowsOf(const std::string& table) const {
    if (!catalog::IsTable(table)) return {};
    return ReadRows(table::TableSource(context, *Open(table)), {"id", "zone"});
  }

  // The rows, the version and the properties.
  Rows State() const {
    if (!catalog::IsTable(path)) return {};
    Rows state = Read();
    const table::SnapshotPtr latest = Latest();
    state.push_back(Str("version {}", latest->version().number()));
    for (const auto& [key, value] : latest->definition()->properties()) {
      state.push_back(Str("{}={}", key, value));
    }
    return state;
  }

  // Strikes each storage call of `command` in each way, from the same start. The table must be as
  // it was or as an undisturbed run leaves it, whichever the command's outcome says.
  void FailEachCall(
      const std::function<void()>& command, const Rows& rows_after,
      const std::function<void()>& inspect = [] {}) {
    const fs::path start = folder / "start";
    const auto copy_tables = [](const fs::path& from, const fs::path& to) {
      fs::create_directories(to);
      for (const char* name : {"table", "quarantine"}) {
        fs::remove_all(to / name);
        if (fs::exists(from / name)) fs::copy(from / name, to / name, fs::copy_options::recursive);
      }
    };
    copy_tables(folder, start);
    const Rows before = State();
    const auto files_before = DataFiles();
    command();
    ASSERT_EQ(Read(), rows_after);
    const Rows after = State();
    ASSERT_NE(before, after);

    int landed_in_doubt = 0;
    for (const Fault fault : faults) {
      const bool crashes = fault == Fault::kCrash || fault == Fault::kCrashAfterward;
      bool struck = true;
      for (int call = 0; struck; ++call) {
        copy_tables(start, folder);
        std::string failure;
        {
          const FaultyStorage storage(fault, call);
          failure = Failure(command);
          struck = storage.struck();
        }
        SCOPED_TRACE(Str("fault {} at call {}: {}", static_cast<int>(fault), call, failure));
        const Rows state = State();
        if (failure.starts_with("in_doubt")) {
          ASSERT_TRUE(crashes || fault == Fault::kLoseReply);
          ASSERT_THAT(state, testing::AnyOf(before, after));
          landed_in_doubt += state == after ? 1 : 0;
        } else if (failure == "no error") {
          ASSERT_EQ(state, after);
        } else {
          ASSERT_THAT(failure, testing::AllOf(StartsWith("io"), HasSubstr("injected fault")));
          ASSERT_EQ(state, before);
          ASSERT_TRUE(crashes || DataFiles() == files_before);
        }
        inspect();
        if (HasFailure()) return;
      }
    }
    // A put that fails on a disk may not be durable, even if its file is there.
    EXPECT_EQ(landed_in_doubt, std::ranges::count(faults, Fault::kLoseReply) +
                                   std::ranges::count(faults, Fault::kCrashAfterward));
  }

  // Leaves out the cache, which any command may fill, and hidden state, which counts once named.
  std::vector<std::string> DataFiles() const {
    std::vector<std::string> names = Files();
    std::erase_if(names, [](const std::string& name) { return name.starts_with("_lakekey"); });
    return names;
  }

  const std::string quarantine = folder / "quarantine";
  // A command of many calls may make do with the first and the last.
  std::vector<Fault> faults = {Fault::kFail, Fault::kLoseReply, Fault::kCrash,
                               Fault::kCrashAfterward};
};

}  // namespace lakekey::delta
