#include "apps/tune/settings.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>

#include "base/ranges.h"
#include "base/text.h"

namespace lakekey::tune {
namespace {

using Words = std::initializer_list<std::string_view>;

bool StartsWithAny(std::string_view text, Words prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

bool MentionsSecret(std::string_view text) {
  const std::string lower = Lower(text);
  const Words words = {"secret", "pass", "pwd", "token", "key", "credential", "auth", "sig=", "@"};
  return std::ranges::any_of(words, [&](auto word) { return Contains(lower, word); });
}

}  // namespace

std::string Settings::Text(const std::string& name) const {
  const auto found = values.find(name);
  return found == values.end() ? "" : Lower(Trim(found->second));
}

std::optional<std::int64_t> Settings::Amount(const std::string& name, std::int64_t unit) const {
  const std::string text = Text(name);
  std::int64_t number = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  if (parsed.ec != std::errc()) return std::nullopt;
  if (*parsed.ptr != '\0') {
    const std::size_t power = std::string_view("bkmgtp").find(*parsed.ptr);
    if (power == std::string_view::npos) return std::nullopt;
    unit = std::int64_t{1} << (10 * power);
  }
  return std::clamp<std::int64_t>(number, -1, (std::int64_t{1} << 50) / unit) * unit;
}

bool Settings::Flag(const std::string& name, bool otherwise) const {
  const std::string text = Text(name);
  return text.empty() ? otherwise : text == "true";
}

bool IsRunSpecific(std::string_view name) {
  return name.ends_with(".port") || name.ends_with(".host") || name.ends_with("Id") ||
         name.ends_with(".id") || name.ends_with("lastCommitVersionInSession") ||
         StartsWithAny(
             name, {"spark.app.", "spark.eventLog.", "spark.local.dir", "spark.repl.", "spark.ui.",
                    "spark.driver.appUIAddress", "spark.driver.bindAddress", "spark.job.",
                    "spark.sql.warehouse.dir", "spark.org.apache.hadoop.yarn.", "spark.yarn.app.",
                    "spark.yarn.tags", "spark.kubernetes.driver.pod.name",
                    "spark.kubernetes.executor.podNamePrefix", "spark.r.",
                    "spark.databricks.clusterUsageTags."});
}

// Any name can hold a password, so only Spark's own kinds of setting are shown.
std::string Redacted(std::string_view name, const std::string& value) {
  const bool is_known =
      StartsWithAny(name, {"spark.sql.",        "spark.databricks.", "spark.default.",
                           "spark.driver.",     "spark.executor.",   "spark.dynamicAllocation.",
                           "spark.io.",         "spark.kryo",        "spark.locality.",
                           "spark.master",      "spark.memory.",     "spark.network.",
                           "spark.python.",     "spark.rdd.",        "spark.reducer.",
                           "spark.scheduler.",  "spark.serializer",  "spark.shuffle.",
                           "spark.speculation", "spark.storage.",    "spark.task."}) &&
      !name.starts_with("spark.sql.catalog.") && !name.ends_with("JavaOptions");
  const bool is_flag = EqualsIgnoreCase(value, "true") || EqualsIgnoreCase(value, "false");
  return is_flag || (is_known && !MentionsSecret(name) && !MentionsSecret(value)) ? value
                                                                                  : "(hidden)";
}

}  // namespace lakekey::tune
