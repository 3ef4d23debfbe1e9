#include "base/option_set.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <map>

#include "base/csv_record.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "lakekey/keys.h"

namespace lakekey {
namespace {

using std::chrono::milliseconds;

Message Named(const Option& option) { return {option.name, {.name = option.name}}; }

[[noreturn]] void RefuseValue(const Option& option, std::string_view text, std::string hint) {
  throw Error(ErrorKind::kUsage, Msg("{} cannot be \"{}\"", Named(option), text), std::move(hint));
}

const std::string& DataOf(const Option& option, const OptionValue& value) {
  if (const auto* text = std::get_if<std::string>(&value.data)) return *text;
  throw Error(ErrorKind::kUsage,
              Msg("{} cannot be {}", Named(option),
                  std::holds_alternative<bool>(value.data) ? "true" : "an Arrow stream"),
              option.kind == OptionKind::kPath ? "give a path" : "give it a value");
}

std::string TextOf(const Option& option, const OptionValue& value) {
  return value.key ? *value.key + "=" + DataOf(option, value) : DataOf(option, value);
}

const OptionValue& OnlyValue(const Option& option) {
  if (option.values.size() == 1) return option.values.front();
  throw Error(ErrorKind::kUsage, Msg("{} has {} values", Named(option), option.values.size()),
              "give it one value, or leave it out");
}

std::string OnlyText(const Option& option) { return TextOf(option, OnlyValue(option)); }

// An unset shell variable must not quietly turn a filter or an order off.
std::string NotBlank(const Option& option, std::string text) {
  if (!Trim(text).empty()) return text;
  throw Error(ErrorKind::kUsage, Msg("{} is empty", Named(option)),
              "give it a value, or leave it out");
}

std::size_t ChosenWord(const Option& option) {
  const std::string text = OnlyText(option);
  if (const auto index = FindName(option.words, text)) return *index;
  RefuseValue(option, text, Str("choose one of: {}", Join(option.words)));
}

// Whether the value is a stream, which then stands in for the path of a Source or an Output.
bool TakeStream(const Option& option, auto& target) {
  auto* const* stream = std::get_if<ArrowArrayStream*>(&OnlyValue(option).data);
  if (stream == nullptr) return false;
  target.stream = *stream;
  target.path = "the Arrow stream";  // For messages.
  return true;
}

// A positive number with one of the units after it.
std::int64_t ParseAmount(const std::string& text, const std::map<std::string, double>& units,
                         const char* kind, const char* example) {
  double number = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  const auto unit = units.find(Lower(Trim(parsed.ptr)));
  const double amount = unit == units.end() ? 0 : number * unit->second;
  if (parsed.ec == std::errc() && amount >= 1 && amount < 1e15)
    return static_cast<std::int64_t>(amount);
  throw Error(ErrorKind::kUsage, Str("\"{}\" is not {}", text, kind),
              Str("write it as {}", example));
}

std::int64_t ParseSize(const std::string& text) {
  static const std::map<std::string, double> kUnits = {
      {"", 1},         {"b", 1},        {"k", 1e3},      {"kb", 1e3},    {"m", 1e6},
      {"mb", 1e6},     {"g", 1e9},      {"gb", 1e9},     {"t", 1e12},    {"tb", 1e12},
      {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
  return ParseAmount(text, kUnits, "a size", "512MB or 4GB");
}

milliseconds ParseDuration(const std::string& text) {
  static const std::map<std::string, double> kUnits = {
      {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}};
  return milliseconds(ParseAmount(text, kUnits, "a span of time", "500ms, 10s, 5m, 24h or 7d"));
}

std::pair<std::string, std::string> SplitPair(const std::string& text, std::size_t equals,
                                              std::string_view example) {
  if (equals == 0 || equals == std::string::npos) {
    throw Error(ErrorKind::kUsage, Str("\"{}\" is not a name and a value", text),
                Str("write it as {}", example));
  }
  return {Unquote(Trim(text.substr(0, equals))), std::string(Trim(text.substr(equals + 1)))};
}

// The entries of a map go to `target`, trimmed if `trims` is set, and any other text to `parse`.
auto PairsInto(OptionSet::Pairs& target, auto parse, bool trims = true) {
  return [&target, parse, trims](const Option& option) {
    const auto clean = [&](std::string_view text) {
      return std::string(trims ? Trim(text) : text);
    };
    for (const OptionValue& value : option.values) {
      if (value.key && !value.key->empty()) {
        target.emplace_back(clean(*value.key), clean(DataOf(option, value)));
      } else {
        parse(TextOf(option, value));
      }
    }
  };
}

void AddKafkaSetting(std::string_view setting, OptionSet::Pairs& target) {
  const std::size_t equals = setting.find('=');
  if (equals == std::string_view::npos) {
    throw Error(ErrorKind::kUsage, "a Kafka setting is not a name and a value",
                "write it as security.protocol=SASL_SSL");
  }
  target.emplace_back(Trim(setting.substr(0, equals)), Trim(setting.substr(equals + 1)));
}

}  // namespace

Option& OptionSet::Add(View names, View label, View help, OptionKind kind,
                       std::function<void(const Option&)> apply) {
  Option& option = options_.emplace_back();
  if (const std::size_t comma = names.find(','); comma != View::npos) {
    option.short_name = names.substr(0, comma);
    names.remove_prefix(comma + 1);
  }
  option.name = names;
  option.keyword = Lower(names.substr(names.find_first_not_of('-')));
  std::ranges::replace(option.keyword, '-', '_');
  option.label = label;
  option.help = help;
  option.section = section_;
  option.kind = kind;
  option.is_repeated = kind == OptionKind::kPairs;
  option.apply = std::move(apply);
  return option;
}

Option& OptionSet::Argument(View name, View help, std::string& target) {
  return Value(name, "", help, target).AsPath().Positional();
}

Option& OptionSet::Arguments(View name, View help, Texts& target) {
  return Repeated(name, "", help, target).AsPath().Positional();
}

Option& OptionSet::SourceArgument(View help, Source& target) {
  const auto apply = [&target](const Option& option) {
    if (!TakeStream(option, target)) target.path = OnlyText(option);
  };
  return Add("SOURCE", "", help, OptionKind::kSource, apply).Positional();
}

Option& OptionSet::KeysArgument(View help, Keys& target) {
  Option& added = Add("KEYS", "", help, OptionKind::kKeys, [&target](const Option& option) {
    const OptionValue& first = option.values.front();
    if (std::holds_alternative<ArrowArrayStream*>(first.data)) {
      TakeStream(option, target.source);
    } else if (first.key == "path") {
      target.source.path = NotBlank(option, DataOf(option, first));
    } else if (first.key == "records") {
      target.tuples.emplace();
      for (View rest = DataOf(option, first); !rest.empty();)
        target.tuples->push_back(TakeCsvRecord(rest).value_or(KeyTuple()));
    } else {
      for (const OptionValue& value : option.values) target.values.push_back(TextOf(option, value));
    }
  });
  added.is_repeated = true;
  return added.Positional().Optional();
}

Option& OptionSet::OutputPath(View names, View help, Output& target) {
  return Add(names, "OUT", help, OptionKind::kOutput, [&target](const Option& option) {
    if (!TakeStream(option, target)) target.path = NotBlank(option, OnlyText(option));
  });
}

Option& OptionSet::Streams(View keyword, View help,
                           std::vector<std::pair<std::string, ArrowArrayStream*>>& target) {
  return Add(keyword, "", help, OptionKind::kStreams, [&target](const Option& option) {
    for (const OptionValue& value : option.values)
      target.emplace_back(value.key.value(), std::get<ArrowArrayStream*>(value.data));
  });
}

Option& OptionSet::Flag(View names, View help, std::function<void()> when_given) {
  return Add(names, "", help, OptionKind::kFlag,
             [act = std::move(when_given)](const Option& option) {
               if (!std::holds_alternative<bool>(OnlyValue(option).data))
                 RefuseValue(option, OnlyText(option), "give True or False");
               act();
             });
}

Option& OptionSet::Flag(View names, View help, bool& target) {
  return Flag(names, help, [&target] { target = true; });
}

Option& OptionSet::Switch(View names, View help, OptionTarget<bool> target) {
  Option& added = Add(names, "off|on", help, OptionKind::kSwitch,
                      [take = std::move(target)](const Option& option) {
                        const bool* is_on = std::get_if<bool>(&OnlyValue(option).data);
                        take(is_on != nullptr ? *is_on : ChosenWord(option) == 1);
                      });
  added.words = {"off", "on"};
  return added;
}

Option& OptionSet::OneOf(View names, View help, Texts words,
                         std::function<void(std::size_t)> take_index) {
  Option& added =
      Add(names, Join(words, "|"), help, OptionKind::kChoice,
          [take = std::move(take_index)](const Option& option) { take(ChosenWord(option)); });
  added.words = std::move(words);
  return added;
}

Option& OptionSet::Value(View names, View label, View help, TextTarget target) {
  return Add(names, label, help, OptionKind::kText,
             [take = std::move(target)](const Option& option) { take(OnlyText(option)); });
}

Option& OptionSet::Text(View names, View label, View help, TextTarget target) {
  return Add(names, label, help, OptionKind::kText,
             [take = std::move(target)](const Option& option) {
               take(NotBlank(option, OnlyText(option)));
             });
}

Option& OptionSet::Path(View names, View label, View help, TextTarget target) {
  return Text(names, label, help, std::move(target)).AsPath();
}

Option& OptionSet::Character(View names, View help, std::optional<char>& target, View word,
                             char meaning) {
  return Add(names, "CHAR", help, OptionKind::kText, [=, &target](const Option& option) {
    const std::string text = OnlyText(option);
    if (text.size() == 1 || text == "\\t") {
      target = text.size() == 1 ? text.front() : '\t';
    } else if (!word.empty() && EqualsIgnoreCase(text, word)) {
      target = meaning;
    } else {
      RefuseValue(option, text,
                  Str("give one ASCII character{}{}", word.empty() ? "" : ", or ", word));
    }
  });
}

Option& OptionSet::Count(View names, View help, OptionTarget<std::int64_t> target) {
  return Add(names, "N", help, OptionKind::kCount,
             [take = std::move(target)](const Option& option) {
               const std::int64_t count = ParseWhole<std::int64_t>(OnlyText(option)).value_or(-1);
               if (count < 0)
                 RefuseValue(option, OnlyText(option), "give a whole number, zero or more");
               take(count);
             });
}

Option& OptionSet::Examples(View names, View help, std::size_t& target) {
  return Count(names, help, [&target](std::int64_t count) {
    if (count > 10'000) {
      throw Error(ErrorKind::kLimit, Msg("`--examples` is limited to 10,000"),
                  Msg("to get every repeated row, use dedup `--drop-all --quarantine FILE`"));
    }
    target = count;
  });
}

Option& OptionSet::Number(View names, View label, View help, OptionTarget<double> target) {
  return Add(names, label, help, OptionKind::kNumber,
             [take = std::move(target)](const Option& option) {
               take(ParseWhole<double>(OnlyText(option)).value_or(-1));
             });
}

Option& OptionSet::Share(View names, View help, OptionTarget<double> target) {
  return Add(
      names, "SHARE", help, OptionKind::kNumber, [take = std::move(target)](const Option& option) {
        const std::string text = OnlyText(option);
        const bool is_percent = text.ends_with('%');
        const auto share = ParseWhole<double>(text.substr(0, text.size() - (is_percent ? 1 : 0)));
        if (!share) {
          throw Error(ErrorKind::kUsage, Str("\"{}\" is not a share", text),
                      "write it as 0.05 or 5%");
        }
        take(is_percent ? *share / 100 : *share);
      });
}

Option& OptionSet::Size(View names, View help, OptionTarget<std::int64_t> target) {
  return Add(
      names, "SIZE", help, OptionKind::kSize,
      [take = std::move(target)](const Option& option) { take(ParseSize(OnlyText(option))); });
}

Option& OptionSet::Duration(View names, View help, DurationTarget target) {
  return Add(
      names, "TIME", help, OptionKind::kDuration,
      [take = std::move(target)](const Option& option) { take(ParseDuration(OnlyText(option))); });
}

Option& OptionSet::Window(View names, View help, DurationTarget target) {
  return Add(names, "TIME", help, OptionKind::kDuration,
             [take = std::move(target)](const Option& option) {
               const std::string text = OnlyText(option);
               take(EqualsIgnoreCase(text, "forever") ? milliseconds::max()
                    : text == "0" || text == "0s"     ? milliseconds(0)
                                                      : ParseDuration(text));
             });
}

Option& OptionSet::Repeated(View names, View label, View help, TextTarget take_each) {
  Option& added = Add(names, label, help, OptionKind::kText,
                      [take = std::move(take_each)](const Option& option) {
                        for (const OptionValue& value : option.values) take(TextOf(option, value));
                      });
  added.is_repeated = true;
  return added;
}

Option& OptionSet::Repeated(View names, View label, View help, Texts& target) {
  return Repeated(names, label, help,
                  [&target](const std::string& text) { target.push_back(text); });
}

Option& OptionSet::List(View names, View label, View help, Texts& target) {
  Option& added = Add(names, label, help, OptionKind::kNames, [&target](const Option& option) {
    for (const OptionValue& value : option.values) {
      const std::string text = TextOf(option, value);
      const Texts items = SplitList(text);
      if (items.empty() || std::ranges::any_of(items, &std::string::empty)) {
        throw Error(ErrorKind::kUsage, Msg("{} has an empty name in \"{}\"", Named(option), text),
                    "write the names with commas between them: a,b");
      }
      target.insert(target.end(), items.begin(), items.end());
    }
  });
  added.is_repeated = true;
  return added;
}

Option& OptionSet::JoinedList(View names, View label, View help, std::string& target) {
  return Add(names, label, help, OptionKind::kNames, [&target](const Option& option) {
    Texts items;
    for (const OptionValue& value : option.values) items.push_back(TextOf(option, value));
    target = NotBlank(option, Join(items, ","));
  });
}

Option& OptionSet::Preference(View names, View label, View help, std::string& target) {
  return Add(names, label, help, OptionKind::kPreference, [&target](const Option& option) {
    const std::optional<std::string>& column = option.values.front().key;
    Texts best_first;
    for (const OptionValue& value : option.values) {
      if (column && value.key == column) best_first.push_back(Quote(DataOf(option, value), '\''));
    }
    target = best_first.size() == option.values.size() ? *column + "=" + Join(best_first, ",")
                                                       : NotBlank(option, OnlyText(option));
  });
}

Option& OptionSet::ColumnPairs(View names, View label, View help, Pairs& target) {
  const auto parse = [&target, label](const std::string& text) {
    for (const std::string& item : SplitList(text)) {
      target.push_back(SplitPair(item, item.rfind('='), label));
      target.back().second = Unquote(target.back().second);
    }
  };
  return Add(names, label, help, OptionKind::kPairs, PairsInto(target, parse, /*trims=*/false));
}

Option& OptionSet::Settings(View names, View label, View help, View example, Pairs& target) {
  const auto parse = [&target, example](const std::string& text) {
    target.push_back(SplitPair(text, text.find('='), example));
  };
  return Add(names, label, help, OptionKind::kPairs, PairsInto(target, parse));
}

Option& OptionSet::KafkaSettings(View names, View help, Pairs& target) {
  const auto parse = [&target](const std::string& text) { AddKafkaSetting(text, target); };
  return Add(names, "KEY=VALUE", help, OptionKind::kPairs, PairsInto(target, parse));
}

Option& OptionSet::KafkaSettingsFile(View names, View help, Pairs& target) {
  const auto read = [&target](const std::string& path) {
    std::ifstream file(path);
    if (!file) ThrowErrno("read", path);
    for (std::string line; std::getline(file, line);) {
      if (!Trim(line).empty() && !Trim(line).starts_with('#')) AddKafkaSetting(line, target);
    }
  };
  return Path(names, "FILE", help, read);
}

void OptionSet::RefuseWhen(std::function<bool()> is_wrong, const char* message, const char* hint) {
  Finally([test = std::move(is_wrong), message, hint] { RefuseIf(test(), message, hint); });
}

Option* OptionSet::Find(View keyword) {
  const auto found = std::ranges::find(options_, keyword, &Option::keyword);
  return keyword.empty() || found == options_.end() ? nullptr : &*found;
}

OptionSet::Texts OptionSet::Keywords() const {
  Texts keywords;
  for (const Option& option : options_) {
    if (!option.keyword.empty() && !option.section.empty()) keywords.push_back(option.keyword);
  }
  return keywords;
}

void OptionSet::Apply(const std::string& usage) {
  const auto is_false = [](const OptionValue& value) {
    const bool* truth = std::get_if<bool>(&value.data);
    return truth != nullptr && !*truth;
  };
  for (Option& option : options_) {
    if (option.kind != OptionKind::kSwitch) std::erase_if(option.values, is_false);
    if (!option.values.empty()) {
      option.apply(option);
    } else if (option.is_positional && option.is_required) {
      throw Error(ErrorKind::kUsage, Str("{} is missing", option.keyword), usage);
    }
  }
  for (const auto& step : final_steps_) step();
}

}  // namespace lakekey
