#include "apps/server/pgwire/settings.h"

#include <algorithm>
#include <charconv>
#include <span>
#include <sstream>

#include "base/error.h"
#include "base/text.h"
#include "sql/lexer.h"

namespace lakekey::serve {
namespace {

using std::chrono::milliseconds;

// The first of the settings are those that Postgres reports unasked.
constexpr std::size_t kReported = 11;

std::vector<Settings::Setting> Defaults(const std::string& user, milliseconds timeout) {
  return {{"application_name", ""},
          {"client_encoding", "UTF8"},
          {"DateStyle", "ISO, MDY"},
          {"integer_datetimes", "on"},
          {"IntervalStyle", "postgres"},
          {"is_superuser", "off"},
          {"server_encoding", "UTF8"},
          {"server_version", "16.0 (lakekey)"},
          {"session_authorization", user},
          {"standard_conforming_strings", "on"},
          {"TimeZone", "UTC"},
          {"bytea_output", "hex"},
          {"client_min_messages", "notice"},
          {"default_table_access_method", "heap"},
          {"default_transaction_isolation", "read committed"},
          {"default_transaction_read_only", "on"},
          {"extra_float_digits", "1"},
          {"lc_collate", "C"},
          {"lock_timeout", "0"},
          {"max_identifier_length", "255"},
          {"max_index_keys", "32"},
          {"search_path", "public"},
          {"server_version_num", "160000"},
          {"statement_timeout", Str("{}ms", timeout.count())},
          {"transaction_isolation", "read committed"},
          {"transaction_read_only", "on"}};
}

milliseconds ReadTimeout(std::string_view text) {
  std::uint32_t number = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  const std::map<std::string_view, std::int64_t> units = {
      {"", 1}, {"ms", 1}, {"s", 1000}, {"min", 60'000}, {"h", 3'600'000}};
  const auto unit = units.find(Trim(text.substr(end - text.data())));
  if (failure != std::errc() || unit == units.end()) {
    throw PgError(PgError::kBadValue, Str("{} is not a time", Quote(text, '"')),
                  "write one as '5s'");
  }
  return milliseconds(number * unit->second);
}

}  // namespace

Settings::Settings(const std::map<std::string, std::string>& parameters, milliseconds timeout)
    : longest_(timeout) {
  const auto given = [&](const char* name, const std::string& otherwise) {
    return parameters.contains(name) ? parameters.at(name) : otherwise;
  };
  database_ = given("database", "lake");
  current_ = Defaults(given("user", "lakekey"), timeout);
  std::map<std::string, std::string> wanted = parameters;
  // Such as "-c search_path=sales".
  std::istringstream options(given("options", ""));
  for (std::string option; options >> option;) {
    if (option.starts_with("-c") || option.starts_with("--")) option.erase(0, 2);
    const std::size_t equals = option.find('=');
    if (equals != std::string::npos) wanted[option.substr(0, equals)] = option.substr(equals + 1);
  }
  for (const auto& [name, value] : wanted) {
    try {
      Set(name, value);
    } catch (const PgError&) {  // NOLINT(bugprone-empty-catch)
    }
  }
  initial_ = current_;
}

const Settings::Setting& Settings::Get(const std::string& name) const {
  const auto found = std::ranges::find_if(
      current_, [&](const Setting& setting) { return EqualsIgnoreCase(setting.name, name); });
  if (found != current_.end()) return *found;
  throw PgError("42704", Str("there is no setting {}", Quote(name, '"')), "SHOW ALL lists them");
}

std::string Settings::Accepted(const Setting& setting, const std::string& value) const {
  constexpr std::size_t kMaxBytes = 2000;
  if (value.size() > kMaxBytes) {
    throw PgError(PgError::kLimit, Str("a setting may have {} bytes", kMaxBytes));
  }
  const std::string& name = setting.name;
  if (sql::IsAny(name, {"application_name", "client_min_messages", "extra_float_digits",
                        "lock_timeout", "search_path"})) {
    return value;
  }
  if (name == "statement_timeout") {
    const milliseconds time = ReadTimeout(value);
    return Str("{}ms", (time.count() == 0 ? longest_ : std::min(time, longest_)).count());
  }
  const bool is_same =
      EqualsIgnoreCase(value, setting.value) || name.ends_with("read_only") ||
      (name == "client_encoding" && sql::IsAny(value, {"utf-8", "unicode", "sql_ascii"})) ||
      (name == "DateStyle" && sql::IsAny(value, {"iso", "iso,mdy"})) ||
      (name == "TimeZone" && sql::IsAny(value, {"gmt", "etc/utc", "etc/gmt", "z", "0", "+00:00"}));
  if (is_same) return setting.value;
  throw PgError("55P02", Str("{} is {} here, and cannot be changed", setting.name, setting.value),
                name == "TimeZone" ? "convert in the query, with AT TIME ZONE" : "");
}

void Settings::Set(const std::string& name, const std::optional<std::string>& value) {
  const std::size_t at = &Get(name) - current_.data();
  current_[at].value = value ? Accepted(current_[at], *value) : initial_[at].value;
}

milliseconds Settings::timeout() const { return ReadTimeout(Get("statement_timeout").value); }

std::vector<std::string> Settings::SearchPath() const {
  std::vector<std::string> schemas;
  for (const std::string& item : SplitList(Get("search_path").value)) {
    const std::string name = Unquote(item);
    if (name != "$user" && name != "pg_catalog") schemas.push_back(name);
  }
  return schemas;
}

void Settings::Report(Channel& channel) {
  for (const auto& [name, value] : std::span(current_).first(kReported)) {
    const auto [told, is_new] = reported_.try_emplace(name);
    if (is_new || told->second != value) channel.Send(Message{'S'}.Text(name).Text(value));
    told->second = value;
  }
}

}  // namespace lakekey::serve
