#include "python/keywords.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "commands/reports/json.h"
#include "python/rows.h"

namespace lakekey::python {
namespace {

// The type of the option's keyword, by the names of python/lakekey/_values.py.
const char* TypeOf(const Option& option) {
  switch (option.kind) {
    case OptionKind::kFlag:
    case OptionKind::kSwitch:
      return "bool";
    case OptionKind::kText:
      return option.is_repeated ? "Texts" : "str";
    case OptionKind::kPath:
      return option.is_repeated ? "Paths" : "Path";
    case OptionKind::kCount:
      return "int";
    case OptionKind::kNumber:
      return "Number";
    case OptionKind::kSize:
      return "Size";
    case OptionKind::kDuration:
      return "Duration";
    case OptionKind::kChoice:
      return "Literal";
    case OptionKind::kNames:
      return "Names";
    case OptionKind::kPairs:
      return "Pairs";
    case OptionKind::kPreference:
      return "Preference";
    case OptionKind::kSource:
      return "Source";
    case OptionKind::kOutput:
      return "Output";
    case OptionKind::kStreams:
      return "Streams";
    case OptionKind::kKeys:
      return "Keys";
  }
  return "object";
}

}  // namespace

Keywords ReadKeywords(PyObject* values) {
  Keywords keywords;
  for (Py_ssize_t i = 0; i < PyTuple_Size(values); ++i) {
    const char* keyword = nullptr;
    PyObject* key = nullptr;
    PyObject* data = nullptr;
    if (PyArg_ParseTuple(PyTuple_GetItem(values, i), "sOO", &keyword, &key, &data) == 0)
      throw Raised();
    OptionValue& value = keywords.emplace_back(keyword, OptionValue()).second;
    if (key != Py_None) value.key = BytesOf(key);
    if (PyBool_Check(data)) {
      value.data = data == Py_True;
    } else if (PyCapsule_CheckExact(data)) {
      value.data = StreamIn(data);
    } else {
      value.data = std::string(BytesOf(data));
    }
  }
  return keywords;
}

cli::Command FindCommand(std::string_view name) {
  cli::Commands commands = cli::AllCommands();
  const auto found = std::ranges::find(commands, name, &cli::Command::name);
  Require(found != commands.end(), "a Python function has a command");
  return std::move(*found);
}

void ApplyKeywords(std::string function, const Keywords& keywords, OptionSet& set) {
  std::ranges::replace(function, ' ', '.');
  const std::string usage = Str("see help(lakekey.{})", function);
  for (const auto& [keyword, value] : keywords) {
    Option* option = set.Find(keyword);
    if (option == nullptr) {
      const auto nearest = NearestName(set.Keywords(), keyword);
      throw Error(ErrorKind::kUsage, Str("lakekey.{} has no keyword {}", function, keyword),
                  nearest ? Str("did you mean {}?", *nearest) : usage);
    }
    option->values.push_back(value);
  }
  set.Apply(usage);
}

std::vector<std::string> SpellAsFlags(const std::string& command, const Keywords& keywords) {
  cli::Reporter reporter(cli::Embedder{});
  OptionSet set;
  const cli::Action holds_targets = FindCommand(command).prepare(set, reporter);
  ApplyKeywords(command, keywords, set);
  std::vector<std::string> words;
  for (const Option& option : set.options()) {
    for (const OptionValue& value : option.values) {
      words.push_back(option.name);
      if (const auto* text = std::get_if<std::string>(&value.data))
        words.push_back(value.key ? Quote(*value.key, '"') + "=" + Quote(*text, '"') : *text);
    }
  }
  return words;
}

std::string DefinitionsJson() {
  using Json = nlohmann::ordered_json;
  cli::Reporter reporter(cli::Embedder{});
  Json commands;
  for (const cli::Command& command : cli::AllCommands()) {
    if (!command.is_in_python) continue;
    OptionSet set;
    if (command.prepare) command.prepare(set, reporter);
    Json options = Json::array();
    for (const Option& option : set.options()) {
      if (option.section.empty()) continue;
      options.push_back({{"name", option.name},
                         {"keyword", option.keyword},
                         {"type", TypeOf(option)},
                         {"words", option.words},
                         {"help", option.help},
                         {"section", option.section},
                         {"is_positional", option.is_positional},
                         {"is_required", option.is_required}});
    }
    commands[command.name] = {{"summary", command.summary},
                              {"report", command.report},
                              {"has_batches", command.has_batches},
                              {"options", options}};
  }
  return Dump(Json{{"commands", commands}, {"reports", ReportFieldTypes()}});
}

}  // namespace lakekey::python
