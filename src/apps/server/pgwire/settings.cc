#include "apps/server/pgwire/settings.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "sql/lexer.h"
#include "sql/postgres/time/zone.h"

namespace lakekey::serve {
namespace {

using std::chrono::milliseconds;

// Gives a value as SHOW is to show it, or nothing if it is malformed.
using ReadSetting = std::optional<std::string> (*)(const std::string& value);

std::optional<std::string> AnyText(const std::string& value) { return value; }

std::optional<std::string> OnOrOff(const std::string& value) {
  if (sql::IsAny(value, {"on", "true", "t", "yes", "y", "1"})) return "on";
  if (sql::IsAny(value, {"off", "false", "f", "no", "n", "0"})) return "off";
  return std::nullopt;
}

// For a switch that makes no difference here, and so keeps its place.
template <bool kIsOn>
std::optional<std::string> Stays(const std::string& value) {
  return OnOrOff(value) ? std::optional(kIsOn ? "on" : "off") : std::nullopt;
}

constexpr auto kTimeUnits = std::to_array<std::pair<std::string_view, std::int64_t>>(
    {{"d", 86'400'000}, {"h", 3'600'000}, {"min", 60'000}, {"s", 1000}, {"ms", 1}});

std::optional<milliseconds> ReadTimeout(std::string_view text) {
  text = Trim(text);
  double number = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  const std::string_view name = Trim(text.substr(end - text.data()));
  const auto* unit = std::ranges::find(kTimeUnits, name.empty() ? "ms" : name,
                                       &std::pair<std::string_view, std::int64_t>::first);
  if (failure != std::errc() || unit == kTimeUnits.end()) return std::nullopt;
  const double count = std::rint(number * static_cast<double>(unit->second));
  if (std::isnan(count) || count < 0 || count >= 0x1p53) return std::nullopt;
  return milliseconds(static_cast<std::int64_t>(count));
}

std::string TimeoutText(milliseconds time) {
  if (time.count() == 0) return "0";
  const auto& [name, size] = *std::ranges::find_if(
      kTimeUnits, [&](const auto& unit) { return time.count() % unit.second == 0; });
  return Str("{}{}", time.count() / size, name);
}

std::optional<std::string> Timeout(const std::string& value) {
  const auto time = ReadTimeout(value);
  return time ? std::optional(TimeoutText(*time)) : std::nullopt;
}

std::optional<std::string> IsolationLevel(const std::string& value) {
  const bool is_level =
      sql::IsAny(value, {"read uncommitted", "read committed", "repeatable read", "serializable"});
  return is_level ? std::optional(Lower(value)) : std::nullopt;
}

std::optional<std::string> TimeZone(const std::string& value) {
  return std::string(sql::postgres::times::SessionZone(value).name());
}

// Under SQL_ASCII, Postgres converts nothing.
std::optional<std::string> Encoding(const std::string& value) {
  return sql::IsAny(Unquote(value), {"utf8", "utf-8", "utf_8", "unicode", "sql_ascii"}) ? "UTF8"
                                                                                        : value;
}

std::optional<std::string> DateStyle(const std::string& value) {
  const auto is_usual = [](const std::string& word) {
    return sql::IsAny(word, {"iso", "mdy", "us", "noneuro", "noneuropean", "default"});
  };
  return std::ranges::all_of(SplitList(value), is_usual) ? "ISO, MDY" : value;
}

// From 1 up, Postgres gives the shortest text that reads back as the value.
std::optional<std::string> FloatDigits(const std::string& value) {
  const auto digits = ParseInteger(Trim(value));
  if (!digits || *digits > 3 || *digits < -15) return std::nullopt;
  if (*digits < 1) sql::postgres::Refuse("extra_float_digits below 1", "round in the query");
  return std::to_string(*digits);
}

struct SettingDefinition {
  const char* name;
  const char* value;
  ReadSetting read = AnyText;
  bool can_change = false;
};

// The first are those that Postgres reports unasked.
constexpr std::size_t kReported = 14;
constexpr auto kSettings = std::to_array<SettingDefinition>({
    {"application_name", "", AnyText, true},
    {"client_encoding", "UTF8", Encoding},
    {"DateStyle", "ISO, MDY", DateStyle},
    {"in_hot_standby", "off"},
    {"integer_datetimes", "on", OnOrOff},
    {"IntervalStyle", "postgres"},
    {"is_superuser", "off"},
    {"scram_iterations", "4096"},
    {"search_path", "public", AnyText, true},
    {"server_encoding", "UTF8"},
    {"server_version", "18.0 (lakekey)"},
    {"session_authorization", ""},
    {"standard_conforming_strings", "on", OnOrOff},
    {"TimeZone", "UTC", TimeZone, true},

    {"array_nulls", "on", OnOrOff},
    {"backslash_quote", "safe_encoding"},
    {"block_size", "8192"},
    {"bytea_output", "hex"},
    {"default_table_access_method", "heap"},
    {"default_tablespace", ""},
    {"default_transaction_isolation", "read committed", IsolationLevel, true},
    {"extra_float_digits", "1", FloatDigits, true},
    {"lc_collate", "C"},
    {"lc_ctype", "C"},
    {"lc_messages", "C"},
    {"lc_monetary", "C"},
    {"lc_numeric", "C"},
    {"lc_time", "C"},
    {"max_function_args", "100"},
    {"max_identifier_length", "255"},
    {"max_index_keys", "32"},
    {"quote_all_identifiers", "off", OnOrOff},
    {"role", "none"},
    {"server_version_num", "180000"},
    {"statement_timeout", "0", Timeout, true},
    {"transaction_isolation", "read committed", IsolationLevel, true},
    {"transform_null_equals", "off", OnOrOff},

    // Tools set these, and no answer depends on them.
    {"check_function_bodies", "on", OnOrOff, true},
    {"client_min_messages", "notice", AnyText, true},
    {"cursor_tuple_fraction", "0.1", AnyText, true},
    {"default_transaction_deferrable", "off", OnOrOff, true},
    {"default_transaction_read_only", "on", Stays<true>},
    {"enable_hashjoin", "on", OnOrOff, true},
    {"enable_mergejoin", "on", OnOrOff, true},
    {"enable_nestloop", "on", OnOrOff, true},
    {"enable_seqscan", "on", OnOrOff, true},
    {"escape_string_warning", "on", OnOrOff, true},
    {"geqo", "on", OnOrOff, true},
    {"idle_in_transaction_session_timeout", "0", Timeout, true},
    {"idle_session_timeout", "0", Timeout, true},
    {"jit", "off", Stays<false>},
    {"lock_timeout", "0", Timeout, true},
    {"max_parallel_workers_per_gather", "2", AnyText, true},
    {"plan_cache_mode", "auto", AnyText, true},
    {"row_security", "on", OnOrOff, true},
    {"synchronize_seqscans", "on", OnOrOff, true},
    {"synchronous_commit", "on", AnyText, true},
    {"transaction_deferrable", "off", OnOrOff, true},
    {"transaction_read_only", "on", Stays<true>},
    {"transaction_timeout", "0", Timeout, true},
    {"work_mem", "4MB", AnyText, true},
});

// Such as "-c search_path=sales --application-name=my\ tool".
std::vector<Settings::Setting> ReadStartupOptions(std::string_view text) {
  std::vector<std::string> words(1);
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ' ' || text[i] == '\t') {
      words.emplace_back();
    } else {
      words.back() += text[i] == '\\' && i + 1 < text.size() ? text[++i] : text[i];
    }
  }
  std::vector<Settings::Setting> settings;
  for (std::string& word : words) {
    if (word.starts_with("-c") || word.starts_with("--")) word.erase(0, 2);
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos) continue;
    settings.push_back({ReplaceAll(word.substr(0, equals), "-", "_"), word.substr(equals + 1)});
  }
  return settings;
}

}  // namespace

Settings::Settings(const std::map<std::string, std::string>& parameters, milliseconds timeout)
    : longest_(timeout) {
  const auto given = [&](const char* name, const std::string& otherwise) {
    return parameters.contains(name) ? parameters.at(name) : otherwise;
  };
  database_ = given("database", "lake");
  for (const SettingDefinition& setting : kSettings) {
    const bool is_user = std::string_view(setting.name) == "session_authorization";
    current_.push_back({setting.name, is_user ? given("user", "lakekey") : setting.value});
  }
  Set("statement_timeout", "0");
  std::vector<Setting> wanted = ReadStartupOptions(given("options", ""));
  for (const auto& [name, value] : parameters) {
    if (sql::IsAny(name, {"user", "database", "options"}) || name.starts_with("_pq_.")) continue;
    wanted.push_back({name, value});
  }
  for (const auto& [name, value] : wanted) {
    try {
      Set(name, value);
    } catch (const PgError& error) {
      if (EqualsIgnoreCase(name, "TimeZone")) throw;
      skipped_.emplace_back("01000", Str("a setting is ignored: {}", error.what()));
    }
  }
  initial_ = current_;
}

const Settings::Setting* Settings::Find(const std::string& name) const {
  const auto found = std::ranges::find_if(
      current_, [&](const Setting& setting) { return EqualsIgnoreCase(setting.name, name); });
  return found == current_.end() ? nullptr : &*found;
}

const Settings::Setting& Settings::Get(const std::string& name) const {
  if (const Setting* found = Find(name)) return *found;
  throw PgError("42704", Str("there is no setting {}", Quote(name, '"')), "SHOW ALL lists them");
}

void Settings::Set(const std::string& name, const std::optional<std::string>& value) {
  constexpr std::size_t kMaxBytes = 2000;
  constexpr std::size_t kMaxOwn = 100;
  if (name.size() + value.value_or("").size() > kMaxBytes) {
    throw PgError(PgError::kLimit, Str("a setting may have {} bytes", kMaxBytes));
  }
  if (name.find('.') != std::string::npos && Find(name) == nullptr) {
    if (current_.size() == kSettings.size() + kMaxOwn) {
      throw PgError(PgError::kLimit, Str("a client may have {} settings of its own", kMaxOwn));
    }
    current_.push_back({name, ""});
  }
  const std::size_t at = &Get(name) - current_.data();
  Setting& setting = current_[at];
  if (!value || at >= kSettings.size()) {
    setting.value = value.value_or(at < initial_.size() ? initial_[at].value : "");
    return;
  }
  std::optional<std::string> read = kSettings[at].read(*value);
  if (!read) {
    throw PgError(PgError::kBadValue,
                  Str("{} is not a value of {}", Quote(*value, '"'), setting.name),
                  Str("write one such as {}", Quote(setting.value, '\'')));
  }
  if (setting.name == "statement_timeout") {
    const milliseconds time = ReadTimeout(*read).value_or(longest_);
    read = TimeoutText(time.count() == 0 ? longest_ : std::min(time, longest_));
  }
  // A user has one role, which is itself.
  const bool is_own_role = setting.name == "role" && *read == Get("session_authorization").value;
  if (kSettings[at].can_change) {
    setting.value = std::move(*read);
  } else if (!is_own_role && !EqualsIgnoreCase(*read, setting.value)) {
    throw PgError("55P02", Str("{} is {} here, and cannot be changed", setting.name,
                               Quote(setting.value, '"')));
  }
}

milliseconds Settings::timeout() const {
  return ReadTimeout(Get("statement_timeout").value).value_or(longest_);
}

std::vector<std::string> Settings::SearchPath() const {
  std::vector<std::string> schemas;
  for (const std::string& item : SplitList(Get("search_path").value)) {
    const std::string name = item.starts_with('"') ? Unquote(item) : Lower(item);
    if (name != "$user" && name != "pg_catalog" && !name.empty()) schemas.push_back(name);
  }
  return schemas;
}

void Settings::Report(Channel& channel) {
  for (const PgError& warning : std::exchange(skipped_, {})) {
    channel.Send(ErrorMessage("WARNING", warning));
  }
  for (const auto& [name, value] : std::span(current_).first(kReported)) {
    const auto [told, is_new] = reported_.try_emplace(name);
    if (is_new || told->second != value) channel.Send(Message{'S'}.Text(name).Text(value));
    told->second = value;
  }
}

}  // namespace lakekey::serve
