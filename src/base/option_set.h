#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "base/text.h"
#include "lakekey/options.h"

namespace lakekey {

struct Keys;

/// A value that a front end was given. A list or a map is several values of one option. Numbers
/// come as their digits, so that each kind of value has one parser.
struct OptionValue {
  std::variant<std::string, bool, ArrowArrayStream*> data;
  std::optional<std::string> key;  ///< Of an entry of a map.
};

enum class OptionKind : std::uint8_t {
  kFlag,
  kSwitch,  ///< On, off, or left as it is.
  kText,
  kPath,
  kCount,
  kNumber,  ///< A number, or a text such as "80%".
  kSize,
  kDuration,
  kChoice,
  kNames,       ///< Items of a list, which one text may hold with commas between them.
  kPairs,       ///< A map, or texts of the form NAME=VALUE.
  kPreference,  ///< A column and its values in order.
  kSource,      ///< A path, or an Arrow stream to read.
  kOutput,      ///< A path, or an Arrow stream to fill.
  kStreams,     ///< A map from names to Arrow streams, which a shell cannot give.
  kKeys,        ///< Values of a key. Python may give tuples, a path or an Arrow stream instead.
};

struct Option {
  std::string name;        ///< "--null-keys", or "TABLE" for a positional argument.
  std::string short_name;  ///< "-k", or empty.
  std::string keyword;     ///< "null_keys", in Python and MCP. Empty if only a shell has it.
  std::string label;       ///< What help shows for the value. Empty for a flag.
  std::string help;
  std::string section;  ///< The heading in help. Empty for a hidden option.
  OptionKind kind = OptionKind::kText;
  std::vector<std::string> words;  ///< The values of a choice or a switch.
  bool is_positional = false;
  /// A missing flag is left to the command, which has the better hint.
  bool is_required = false;
  bool is_repeated = false;

  std::vector<OptionValue> values;           ///< The front end adds them.
  std::function<void(const Option&)> apply;  ///< Checks the values, and stores them in the target.

  bool is_in_shell() const { return kind != OptionKind::kStreams; }

  Option& Required() { return With(is_required, true); }
  Option& Optional() { return With(is_required, false); }
  Option& Positional() { return With(is_positional, true).Required(); }
  Option& Keyword(std::string other) { return With(keyword, std::move(other)); }
  Option& Named(std::string other, std::string other_keyword) {
    return With(name, std::move(other)).Keyword(std::move(other_keyword));
  }
  Option& ShellOnly() { return Keyword(""); }
  Option& AsPath() { return With(kind, OptionKind::kPath); }
  Option& AsNumber() { return With(kind, OptionKind::kNumber); }

 private:
  template <typename T>
  Option& With(T& member, T value) {
    member = std::move(value);
    return *this;
  }
};

/// Where a checked value goes: a variable, which must outlive the OptionSet, or a function.
template <typename T>
struct OptionTarget : std::function<void(T)> {
  // NOLINTBEGIN(google-explicit-constructor)
  OptionTarget(std::invocable<T> auto take) : std::function<void(T)>(std::move(take)) {}
  template <typename Variable>
    requires std::is_assignable_v<Variable&, T>
  OptionTarget(Variable& variable)
      : std::function<void(T)>([&variable](T value) { variable = value; }) {}
  // NOLINTEND(google-explicit-constructor)
};

/// The options of one call. The `Define` of an options struct lists them, the shell, Python or MCP
/// adds the values that it was given, and Apply checks and stores those. Help, completions, Python
/// signatures and MCP schemas are made from the same list.
///
/// `names` is "--flag" or "-f,--flag". Labels, words and examples must outlive the set.
class OptionSet {
 public:
  using Texts = std::vector<std::string>;
  using Pairs = std::vector<std::pair<std::string, std::string>>;
  using TextTarget = OptionTarget<const std::string&>;
  using DurationTarget = OptionTarget<std::chrono::milliseconds>;
  using View = std::string_view;

  /// The heading in help of the options that follow.
  void Section(View title) { section_ = title; }

  Option& Argument(View name, View help, std::string& target);
  /// One or more paths.
  Option& Arguments(View name, View help, Texts& target);
  Option& SourceArgument(View help, Source& target);
  Option& KeysArgument(View help, Keys& target);
  Option& OutputPath(View names, View help, Output& target);
  Option& Streams(View keyword, View help,
                  std::vector<std::pair<std::string, ArrowArrayStream*>>& target);

  /// A flag that is given as false counts as left out.
  Option& Flag(View names, View help, std::function<void()> when_given);
  Option& Flag(View names, View help, bool& target);
  Option& Switch(View names, View help, OptionTarget<bool> target);

  /// One text, which may be empty.
  Option& Value(View names, View label, View help, TextTarget target);
  /// One text that is not blank.
  Option& Text(View names, View label, View help, TextTarget target);
  Option& Path(View names, View label, View help, TextTarget target);
  /// One ASCII character, or `word` if there is one, which stands for `meaning`.
  Option& Character(View names, View help, std::optional<char>& target, View word = {},
                    char meaning = 0);
  /// A whole number, zero or more.
  Option& Count(View names, View help, OptionTarget<std::int64_t> target);
  /// A Count that is small enough for a report.
  Option& Examples(View names, View help, std::size_t& target);
  /// Text that is no number becomes -1, for the command to refuse with its own hint.
  Option& Number(View names, View label, View help, OptionTarget<double> target);
  /// 0.05 or 5%.
  Option& Share(View names, View help, OptionTarget<double> target);
  /// A number of bytes, such as 512MB.
  Option& Size(View names, View help, OptionTarget<std::int64_t> target);
  /// A span of time, such as 500ms or 24h.
  Option& Duration(View names, View help, DurationTarget target);
  /// A Duration that may also be 0, or "forever".
  Option& Window(View names, View help, DurationTarget target);
  /// The words stand for `values`, or else for the enum's values in order.
  template <typename T, typename Plain = decltype(std::optional(std::declval<T>()))::value_type>
  Option& Choice(View names, View help, Texts words, T& target,
                 const std::vector<std::type_identity_t<Plain>>& values = {}) {
    return OneOf(names, help, std::move(words), [&target, values](std::size_t index) {
      target = values.empty() ? static_cast<Plain>(index) : values.at(index);
    });
  }

  /// Any number of texts, each taken as it is.
  Option& Repeated(View names, View label, View help, TextTarget take_each);
  Option& Repeated(View names, View label, View help, Texts& target);
  /// Comma-separated, and may be repeated.
  Option& List(View names, View label, View help, Texts& target);
  /// The items of one such text.
  static Texts SplitNames(View text) { return SplitList(text); }
  /// A list that the command parses, so its items are joined by commas.
  Option& JoinedList(View names, View label, View help, std::string& target);
  /// "column=best,next", or a map from the column to those values.
  Option& Preference(View names, View label, View help, std::string& target);
  /// NAME=VALUE, where a text is a comma-separated list of those, and either side may be quoted.
  Option& ColumnPairs(View names, View label, View help, Pairs& target);
  /// NAME=VALUE, where the value is all that follows the first equals sign.
  Option& Settings(View names, View label, View help, View example, Pairs& target);
  /// Settings that no error shows, since one may be a password.
  Option& KafkaSettings(View names, View help, Pairs& target);
  Option& KafkaSettingsFile(View names, View help, Pairs& target);

  /// Runs once every option has been applied, after the steps that were added before it.
  void Finally(std::function<void()> step) { final_steps_.push_back(std::move(step)); }

  /// A final step that is a RefuseIf.
  void RefuseWhen(std::function<bool()> is_wrong, const char* message, const char* hint);

  std::deque<Option>& options() { return options_; }
  /// Null if there is none.
  Option* Find(View keyword);
  /// The keywords of the options that help shows.
  Texts Keywords() const;

  /// Applies the options in the order of their definition. A bad value throws kUsage, and so does
  /// a missing positional argument, with `usage` as the hint.
  void Apply(const std::string& usage);

 private:
  Option& Add(View names, View label, View help, OptionKind kind,
              std::function<void(const Option&)> apply);
  Option& OneOf(View names, View help, Texts words, std::function<void(std::size_t)> take_index);

  std::deque<Option> options_;
  std::vector<std::function<void()>> final_steps_;
  std::string section_ = "Options";
};

}  // namespace lakekey
