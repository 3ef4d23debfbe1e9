#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/option_set.h"
#include "cli/reporter.h"

// The commands as the shell and Python share them: options, a call to the library, and a summary.
namespace lakekey::cli {

inline constexpr int kExitOk = 0;
inline constexpr int kExitViolation = 1;  ///< Validation failed.
inline constexpr int kExitError = 2;

/// Runs a command with the options that have been applied, and returns the exit status.
using Action = std::function<int()>;

struct Command {
  std::string name;  ///< "merge" or "key add".
  std::string summary;
  std::string examples;
  /// Adds the options of one call to the set. Null for a group of commands, such as "key".
  std::function<Action(OptionSet&, Reporter&)> prepare;
  std::string report;        ///< The name of its report class in Python. A server has none.
  bool has_batches = false;  ///< It may call Reporter::ReportBatch.
  bool is_in_shell = true;
  bool is_in_python = true;

  /// "key" and "add" for "key add". Most commands are in no group.
  std::string group() const { return name == last_word() ? "" : name.substr(0, name.find(' ')); }
  std::string last_word() const { return name.substr(name.find(' ') + 1); }
};
using Commands = std::vector<Command>;

/// The `prepare` of a command that has its own options and then the general ones.
template <typename Options>
auto Prepare(const std::function<int(Options&, Reporter&)>& run) {
  return [run](OptionSet& set, Reporter& reporter) -> Action {
    const auto options = std::make_shared<Options>();
    options->Define(set);
    set.Section("General");
    reporter.Define(set);
    options->resources.Define(set);
    return [run, options, &reporter] {
      reporter.Attach(options->resources);
      return run(*options, reporter);
    };
  };
}

/// The same for a command that is one call of the library. If its report has `holds`, that decides
/// the exit status.
template <typename Options, typename Report, typename Summarize>
auto Prepare(Report (*call)(const Options&), Summarize summarize) {
  return Prepare<Options>([=](Options& options, Reporter& reporter) {
    const Report report = call(options);
    reporter.Report(ToJson(report), summarize(options, report));
    if constexpr (requires { report.holds; }) return report.holds ? kExitOk : kExitViolation;
    return kExitOk;
  });
}

/// In the order of the help. A group comes before its commands.
Commands AllCommands();

void AddCheck(Commands& commands);
void AddDedup(Commands& commands);
void AddDelete(Commands& commands);
void AddKey(Commands& commands);
void AddMergeAndCdc(Commands& commands);
void AddGet(Commands& commands);
void AddDiff(Commands& commands);
void AddForget(Commands& commands);
void AddStream(Commands& commands);
void AddRun(Commands& commands);
void AddProfile(Commands& commands);
void AddAudit(Commands& commands);
void AddSql(Commands& commands);
void AddSync(Commands& commands);
void AddWatch(Commands& commands);
void AddTune(Commands& commands);
void AddServers(Commands& commands);
void AddCat(Commands& commands);
void AddTable(Commands& commands);
void AddCompletion(Commands& commands);

/// Any failure, with a kind and a hint.
Error AsError(const std::exception& failure);
/// The error as `spell` words it.
Error Spelled(const Error& error, const std::function<std::string(const Message&)>& spell);

}  // namespace lakekey::cli
