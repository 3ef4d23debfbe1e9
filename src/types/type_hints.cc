#include "types/type_hints.h"

#include <algorithm>
#include <string>

#include "base/error.h"
#include "base/text.h"

namespace lakekey::types {

namespace {

constexpr std::string_view kAnyColumn = "COLUMN=";

bool TypesAnyColumn(const Mention& mention) {
  return mention.name != "--null" && mention.value && mention.value->starts_with(kAnyColumn);
}

Message KeepSpellingBy(const Message& way, const std::string& as_number) {
  return Msg("to keep it, {}; if it is only a number, add `--types '{}'`", way, as_number);
}

}  // namespace

Message SpellingHint(const std::string& as_number) {
  return KeepSpellingBy(
      Msg("make the column text: `lakekey table alter TABLE --retype 'COLUMN=text'`"), as_number);
}

Message WidenHint() {
  return Msg(
      "fix the value, or widen a table's column with `--evolve-schema` or `lakekey table alter`");
}

Message NamingColumn(const Message& hint, std::string_view column) {
  // --types splits at commas.
  const bool is_plain = column.find_first_of(",'\"`()[]{}") == std::string_view::npos;
  return ReplaceMentions(hint, [&](Mention mention, const Message& as_is) {
    if (!TypesAnyColumn(mention)) return as_is;
    mention.value->replace(0, kAnyColumn.size() - 1,
                           is_plain ? std::string(column) : Quote(column, '"'));
    const Message word =
        Msg("{}{}`'{}'`", mention.name, mention.name.empty() ? "" : " ", *mention.value);
    return Message(word.text(), mention);
  });
}

Error NamingTable(const Error& error, std::string_view table) {
  const auto name = [&](const Mention& mention, const Message& as_is) {
    return mention.name.empty() && mention.value == "TABLE" ? Msg("`{}`", table) : as_is;
  };
  return {error.kind(), error.message(), ReplaceMentions(error.advice(), name)};
}

Error ForFixedType(const Error& error, std::string_view instead) {
  Message hint = error.advice();
  const Mention* as_text = error.advice().Find("--retype");
  const Mention* as_number = error.advice().Find("--types");
  if (as_text != nullptr && as_number != nullptr) {
    hint = KeepSpellingBy(Msg("{} with `--types '{}'`", instead, as_text->value.value_or("")),
                          as_number->value.value_or(""));
  } else if (hint.text() == WidenHint().text()) {
    hint = Msg("fix the value, or {} with a wider type in `--types`", instead);
  }
  return {error.kind(), error.message(), hint};
}

Message NestedHint(const Message& hint) {
  if (std::ranges::none_of(hint.mentions(), TypesAnyColumn)) return hint;
  return Msg(
      "fix the value, or keep the whole column as JSON in a new table, with `--types "
      "'COLUMN=text'`");
}

}  // namespace lakekey::types
