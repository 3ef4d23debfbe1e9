// The shell's front end: flags and help, made from the commands' options with CLI11.

#include <arrow/buffer.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"

namespace lakekey::cli {
namespace {

constexpr const char* kExamples = R"(Examples:
  lakekey check orders.parquet --key order_id
  lakekey dedup orders.csv --key order_id --latest updated_at -o clean.csv
  lakekey dedup --help

Exit status: 0 done, or the keys hold; 1 validation failed; 2 anything else.)";

CLI::App& Innermost(CLI::App& app) {
  return app.get_subcommands().empty() ? app : Innermost(*app.get_subcommands().front());
}

std::string FullName(const CLI::App& app) {
  return app.get_parent() == nullptr ? app.get_name()
                                     : FullName(*app.get_parent()) + " " + app.get_name();
}

[[noreturn]] void ThrowUnexpected(CLI::App& app, const std::string& word) {
  const std::string name = word.substr(0, word.find('='));
  const bool is_option = name.starts_with('-');
  std::vector<std::string> known;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& other : option->get_lnames()) {
      if (is_option) known.push_back("--" + other);
    }
  }
  for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  std::string hint = Str("see {} --help", FullName(app));
  if (const auto nearest = NearestName(known, name)) hint = Str("did you mean {}?", *nearest);
  if (known.empty()) {
    throw Error(ErrorKind::kUsage, Str("{} did not expect \"{}\"", FullName(app), word),
                "put a glob, or a value with spaces, in quotes: 'data/*.csv'");
  }
  throw Error(ErrorKind::kUsage,
              Str("{} has no {} {}", FullName(app), is_option ? "option" : "command", name), hint);
}

// CLI11 reads "[a,b]" as a list and "++" as the end of a command. A NUL in front, which no argument
// can hold, hides such a word from it.
std::string Escaped(const std::string& word) {
  return word.starts_with('[') || word == "++" ? '\0' + word : word;
}
std::string Unescaped(const std::string& word) {
  return word.substr(word.starts_with('\0') ? 1 : 0);
}

void AddToParser(Option& option, CLI::App& app) {
  const std::string names =
      option.short_name.empty() ? option.name : option.short_name + "," + option.name;
  const auto take = [&option](const std::string& text) {
    option.values.emplace_back().data = Unescaped(text);
  };
  CLI::Option* added = nullptr;
  if (option.kind == OptionKind::kFlag) {
    added = app.add_flag_callback(names, [&option] { option.values = {{true}}; }, option.help);
  } else if (!option.is_repeated) {
    added = app.add_option_function<std::string>(names, take, option.help);
  } else if (option.is_positional) {
    added = app.add_option_function<std::vector<std::string>>(
        names, [take](const auto& texts) { std::ranges::for_each(texts, take); }, option.help);
  } else {
    added = app.add_option(names)->description(option.help)->take_all()->each(take);
  }
  added->type_name(option.label);
  option.is_positional ? added->required(option.is_required) : added->group(option.section);
  // CLI11 leaves the command at "--" unless it still expects an argument. This one is never filled.
  if (option.kind == OptionKind::kKeys) app.add_option("MORE")->group("");
}

int ParseAndRun(int argc, const char* const* argv, Reporter& reporter) {
  CLI::App app("Primary keys for the lakehouse: find duplicates, remove them, keep them out.",
               "lakekey");
  app.set_version_flag("-V,--version", "lakekey " LAKEKEY_VERSION);
  app.footer(kExamples);
  app.allow_extras();
  app.get_formatter()->enable_footer_formatting(false);
  app.get_formatter()->column_width(34);
  const Commands commands = AllCommands();
  OptionSet set;
  Action action;
  for (const Command& command : commands) {
    if (!command.is_in_shell) continue;
    CLI::App* parent = command.group().empty() ? &app : app.get_subcommand(command.group());
    parent->require_subcommand(0, 1);
    CLI::App* parser = parent->add_subcommand(command.last_word(), command.summary);
    parser->footer("Examples:\n" + command.examples);
    if (!command.prepare) continue;
    // Only the chosen command's options are defined, which keeps the start-up short.
    parser->preparse_callback([&, parser](std::size_t /*words_left*/) {
      action = command.prepare(set, reporter);
      for (Option& option : set.options()) {
        if (option.is_in_shell()) AddToParser(option, *parser);
      }
    });
  }
  std::string problem;
  try {
    std::vector<std::string> reversed;
    for (int i = argc - 1; i > 0; --i) reversed.push_back(Escaped(argv[i]));
    app.parse(reversed);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    problem = error.what();
  }
  for (CLI::App* level = &Innermost(app); level != nullptr; level = level->get_parent()) {
    for (const std::string& word : level->remaining()) {
      if (word != "--") ThrowUnexpected(*level, Unescaped(word));
    }
  }
  const std::string hint = Str("see {} --help", FullName(Innermost(app)));
  if (!problem.empty()) throw Error(ErrorKind::kUsage, problem, hint);
  if (!action) {
    std::fputs(app.help().c_str(), stderr);
    return kExitError;
  }
  set.Apply(hint);
  return action();
}

// Arrow's allocator asks for huge pages. In a virtual machine the first touch of one can take 5 ms,
// and a small command would touch four. So its arena is made without them, and starts with none.
void StartOnSmallPages() {
  constexpr std::uint64_t kHugePageBytes = 2 << 20;
  constexpr std::uint64_t kSmallBytes = 8 * kHugePageBytes;
  if (prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) != 0 || prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) != 0)
    return;
  if (const auto first = arrow::AllocateBuffer(1); first.ok()) {
    madvise((*first)->mutable_data() - ((*first)->address() % kHugePageBytes), kSmallBytes,
            MADV_NOHUGEPAGE);
  }
  prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
}

int Main(int argc, const char* const* argv) {
  StartOnSmallPages();
  Reporter reporter;
  // A mistake in the arguments must come out as JSON too.
  reporter.json = std::ranges::count(std::span(argv, argc), std::string_view("--json")) > 0;
  try {
    const int status = ParseAndRun(argc, argv, reporter);
    reporter.Finish();
    return status;
  } catch (const std::exception& failure) {
    const Error error = AsError(failure);
    if (error.kind() == ErrorKind::kClosedPipe) return kExitOk;
    reporter.Fail(error);
    return error.kind() == ErrorKind::kViolation ? kExitViolation : kExitError;
  }
}

}  // namespace
}  // namespace lakekey::cli

int main(int argc, char** argv) {
  const int status = lakekey::cli::Main(argc, argv);
  // Every file is closed by now, and tearing down Arrow's libraries would take milliseconds.
  std::fflush(nullptr);
  std::_Exit(status);
}
