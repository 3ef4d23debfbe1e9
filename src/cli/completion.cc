#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "base/ranges.h"
#include "base/text.h"
#include "cli/commands.h"

namespace lakekey::cli {
namespace {

// What may follow one command.
struct Usage {
  std::string path;  ///< Its whole name, such as "lakekey key add".
  std::vector<Option> options;
  Commands below;

  std::string QuotedPath() const { return ShellWord(path); }
};
using Usages = std::vector<Usage>;

Usages ListUsages(Reporter& reporter) {
  const Option help = {
      .name = "--help", .short_name = "-h", .help = "Print this help message and exit"};
  const Option version = {.name = "--version",
                          .short_name = "-V",
                          .help = "Display program version information and exit"};
  Usages usages = {{"lakekey", {help, version}}};
  for (const Command& command : AllCommands()) {
    if (!command.is_in_shell) continue;
    const std::string parent(Trim("lakekey " + command.group()));
    std::ranges::find(usages, parent, &Usage::path)->below.push_back(command);
    usages.push_back({"lakekey " + command.name, {help}});
    OptionSet set;
    if (command.prepare) command.prepare(set, reporter);
    for (const Option& option : set.options()) {
      if (option.is_in_shell() && !option.is_positional && !option.section.empty())
        usages.back().options.push_back(option);
    }
  }
  return usages;
}

// What bash and zsh share: from $typed and $before, it sets the arrays flags and choices.
std::string ChooseWords(const Usages& usages, bool with_help) {
  const auto item = [&](const std::string& name, const std::string& help) {
    return ShellWord(with_help ? name + ":" + help : name);
  };
  std::string by_command;
  std::string by_option;
  for (const Usage& usage : usages) {
    std::vector<std::string> flags;
    std::vector<std::string> choices;
    for (const Command& below : usage.below)
      choices.push_back(item(below.last_word(), below.summary));
    for (const Option& option : usage.options) {
      for (const std::string& name : {option.short_name, option.name}) {
        if (name.empty()) continue;
        flags.push_back(item(name, option.help));
        if (option.words.empty()) continue;
        by_option += Str("    {}) choices=({}) ;;\n", ShellWord(Str("{} {}", usage.path, name)),
                         Join(option.words, " "));
      }
    }
    by_command += Str("    {}) flags=({}) choices=({}) ;;\n", usage.QuotedPath(), Join(flags, " "),
                      Join(choices, " "));
  }
  return Str(R"sh(  local command=lakekey each
  local -a flags choices
  for each in "${{typed[@]}}"; do
    case "$command $each" in {}) command+=" $each" ;; esac
  done
  case $command in
{}  esac
  case "$command $before" in
{}  esac
)sh",
             Join(Map(usages, &Usage::QuotedPath), " | "), by_command, by_option);
}

std::string BashScript(const Usages& usages) {
  return R"sh(_lakekey() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}
  local -a typed=("${COMP_WORDS[@]:1:COMP_CWORD-1}")
  # bash splits --ties=last into three words.
  if [[ $word == = ]]; then word=; elif [[ $before == = ]]; then before=${COMP_WORDS[COMP_CWORD - 2]}; fi
)sh" + ChooseWords(usages, false) +
         R"sh(  if [[ $word == -* ]]; then choices=("${flags[@]}"); fi
  COMPREPLY=()
  for each in "${choices[@]}"; do
    if [[ $each == "$word"* ]]; then COMPREPLY+=("$each"); fi
  done
}
complete -o default -F _lakekey lakekey
)sh";
}

std::string ZshScript(const Usages& usages) {
  return R"sh(#compdef lakekey
_lakekey() {
  local before=$words[CURRENT-1]
  local -a typed=("${(@)words[2,CURRENT-1]}")
  if [[ $PREFIX == --*=* ]]; then before=${PREFIX%%=*} && compset -P 1 '*='; fi
)sh" + ChooseWords(usages, true) +
         R"sh(  if [[ $PREFIX == -* ]]; then choices=("${flags[@]}"); fi
  if (($#choices)); then _describe lakekey choices; else _files; fi
}
if [[ $funcstack[1] == _lakekey ]]; then _lakekey; else compdef _lakekey lakekey; fi
)sh";
}

std::string FishScript(const Usages& usages) {
  std::string script = Str(R"sh(function __lakekey_in
    set -l command lakekey
    for each in (commandline -opc)
        contains -- "$command $each" {}; and set command "$command $each"
    end
    test "$command" = "$argv"
end
)sh",
                           Join(Map(usages, &Usage::QuotedPath), " "));
  for (const Usage& usage : usages) {
    const std::string start = Str("complete -c lakekey -n '__lakekey_in {}'", usage.path);
    for (const Command& below : usage.below) {
      script += Str("{} -f -a {} -d {}\n", start, below.last_word(), ShellWord(below.summary));
    }
    for (const Option& option : usage.options) {
      script += start;
      if (!option.short_name.empty()) script += " -s " + option.short_name.substr(1);
      script += " -l " + option.name.substr(2);
      if (!option.label.empty()) script += " -r";
      if (!option.words.empty()) script += " -f -a " + ShellWord(Join(option.words, " "));
      script += Str(" -d {}\n", ShellWord(option.help));
    }
  }
  return script;
}

struct CompletionArguments {
  Resources resources;

  void Define(OptionSet& /*set*/) {}
};

template <std::string (*Script)(const Usages&)>
int RunCompletion(CompletionArguments& /*options*/, Reporter& reporter) {
  const std::string script = Script(ListUsages(reporter));
  reporter.Report(Dump(nlohmann::ordered_json{{"script", script}}), script);
  return kExitOk;
}

}  // namespace

void AddCompletion(Commands& commands) {
  commands.push_back({.name = "completion",
                      .summary = "Print a script that completes commands and options",
                      .examples = R"(  source <(lakekey completion bash)
  source <(lakekey completion zsh)
  lakekey completion fish | source)",
                      .is_in_python = false});
  for (const auto& [shell, run] : {std::pair{"bash", &RunCompletion<BashScript>},
                                   {"zsh", &RunCompletion<ZshScript>},
                                   {"fish", &RunCompletion<FishScript>}}) {
    commands.push_back({.name = Str("completion {}", shell),
                        .summary = Str("For {}", shell),
                        .examples = Str("  lakekey completion {}", shell),
                        .prepare = Prepare<CompletionArguments>(run),
                        .is_in_python = false});
  }
}

}  // namespace lakekey::cli
