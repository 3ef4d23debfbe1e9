#include "python/spelling.h"

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "cli/commands.h"

namespace lakekey::python {
namespace {

struct KeywordKind {
  std::string keyword;
  OptionKind kind;
};

// Null for an option that only a shell has. A name has the same keyword in every command.
const KeywordKind* FindKeyword(const std::string& name) {
  static const auto kByName = [] {
    std::map<std::string, KeywordKind> by_name;
    cli::Reporter reporter(cli::Embedder{});
    for (const cli::Command& command : cli::AllCommands()) {
      OptionSet set;
      if (command.prepare) command.prepare(set, reporter);
      for (const Option& option : set.options()) {
        if (option.keyword.empty()) continue;
        by_name.insert({option.name, {option.keyword, option.kind}});
        if (!option.short_name.empty()) by_name.insert({option.short_name, by_name[option.name]});
      }
    }
    return by_name;
  }();
  const auto found = kByName.find(name);
  return found == kByName.end() ? nullptr : &found->second;
}

std::string StringLiteral(const std::string& text) {
  const bool suits_single_quotes = Contains(text, "\"") && !Contains(text, "'");
  const char quote = suits_single_quotes ? '\'' : '"';
  std::string escaped;
  for (const char c : text) escaped += c == quote || c == '\\' ? Str("\\{}", c) : Str("{}", c);
  return quote + Printable(escaped, "") + quote;
}

std::string ValueLiteral(OptionKind kind, const std::vector<std::string>& values) {
  const std::string& first = values.front();
  const bool is_number = (kind == OptionKind::kNumber || kind == OptionKind::kChoice) &&
                         !first.empty() && std::ranges::all_of(first, IsDigit);
  if (is_number || kind == OptionKind::kCount) return first;
  if (kind == OptionKind::kSwitch) return first == "on" ? "True" : "False";
  std::vector<std::string> items = kind == OptionKind::kNames ? SplitList(Join(values)) : values;
  for (std::string& item : items) {
    const std::size_t equals = item.rfind('=');
    item = kind == OptionKind::kPairs
               ? Str("{}: {}", StringLiteral(Unquote(item.substr(0, equals))),
                     StringLiteral(item.substr(equals + 1)))
               : StringLiteral(item);
  }
  if (kind == OptionKind::kPairs) return Str("{{{}}}", Join(items));
  return items.size() == 1 ? items.front() : Str("[{}]", Join(items));
}

// The mentions of one call, or else of some options. An argument without a command is one more
// value of the option before it, whose kind `last_kind` keeps.
std::string SpellCall(std::span<const Mention> call, OptionKind& last_kind) {
  const bool has_command = call.front().kind == Mention::Kind::kCommand;
  const std::string function = "lakekey." + ReplaceAll(call.front().name, " ", ".");
  std::vector<std::string> parts;
  for (const Mention& mention : call.subspan(has_command ? 1 : 0)) {
    if (mention.name == "--help") return Str("help({})", function);
    if (mention.kind == Mention::Kind::kArgument) {
      parts.push_back(
          ValueLiteral(has_command ? OptionKind::kText : last_kind, {mention.value.value_or("")}));
      continue;
    }
    const KeywordKind* option = FindKeyword(mention.name);
    if (option == nullptr) {
      parts.push_back(mention.name == "--json" ? "to_dict()" : mention.name.substr(2));
      continue;
    }
    // A keyword takes all the values of an option that is repeated.
    if (&*std::ranges::find(call, mention.name, &Mention::name) != &mention) continue;
    std::vector<std::string> values;
    for (const Mention& each : call) {
      if (each.name == mention.name && each.value) values.push_back(*each.value);
    }
    last_kind = option->kind;
    std::string value = has_command ? "..." : "";
    if (last_kind == OptionKind::kFlag) value = "True";
    if (!values.empty()) value = ValueLiteral(last_kind, values);
    parts.push_back(option->keyword + "=" + value);
  }
  if (!has_command) return Join(parts);
  return parts.empty() ? function : Str("{}({})", function, Join(parts));
}

}  // namespace

std::string SpellForPython(const Message& message) {
  const std::string& text = message.text();
  const std::vector<Mention>& mentions = message.mentions();
  const auto ends_call = [&](const Mention& last, const Mention& next) {
    return next.kind == Mention::Kind::kCommand || next.begin != last.end + 1 ||
           text[last.end] != ' ';
  };
  std::string spelled;
  std::size_t done = 0;
  OptionKind last_kind = OptionKind::kText;
  for (auto first = mentions.begin(); first != mentions.end();) {
    const auto end =
        std::ranges::next(std::adjacent_find(first, mentions.end(), ends_call), 1, mentions.end());
    spelled += text.substr(done, first->begin - done) + SpellCall({first, end}, last_kind);
    done = (end - 1)->end;
    first = end;
  }
  return spelled + text.substr(done);
}

}  // namespace lakekey::python
