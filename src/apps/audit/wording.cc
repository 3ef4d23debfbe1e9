#include "apps/audit/wording.h"

#include <arrow/util/utf8.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "apply/examples.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"

namespace lakekey {
namespace audit {
namespace {

std::string WithPlaces(double number, int places) {
  std::string text = Str("{:.{}f}", number, places);
  if (places > 0) text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

// The decimal places that show two significant digits of `distance`.
int PlacesFor(double distance) {
  if (distance <= 0 || !std::isfinite(distance)) return 0;
  return std::clamp(1 - static_cast<int>(std::floor(std::log10(distance))), 0, 12);
}

}  // namespace

std::string Escaped(std::string_view text) {
  constexpr std::string_view kReplacement = "\xef\xbf\xbd";
  arrow::util::InitializeUTF8();
  const std::string plain = Printable(text, "");
  std::string out;
  for (std::string_view rest = plain; !rest.empty();) {
    const auto lead = static_cast<unsigned char>(rest[0]);
    const std::string_view letter = rest.substr(0, std::max(1, std::countl_one(lead)));
    const bool is_valid = lead < 0x80 || arrow::util::ValidateUTF8(letter);
    rest.remove_prefix(is_valid ? letter.size() : 1);
    // XML has no way to write the last two code points of the basic plane.
    if (!is_valid || letter == "\xef\xbf\xbe" || letter == "\xef\xbf\xbf") {
      out += kReplacement;
    } else if (std::string_view("&<>\"'").find(letter[0]) != std::string_view::npos) {
      out += "&#" + std::to_string(lead) + ";";
    } else {
      out += letter;
    }
  }
  return out;
}

std::string Percent(double share) {
  return WithPlaces(100 * share, PlacesFor(100 * std::min(share, std::abs(1 - share)))) + "%";
}

std::string Times(double factor) {
  if (std::abs(factor) >= 100) return Amount(std::round(factor));
  return WithPlaces(factor, std::max(2, PlacesFor(std::abs(factor - 1))));
}

std::string Amount(double amount) {
  constexpr double kLargest = 1e15;
  const double size = std::abs(amount);
  if (!std::isfinite(size) || size >= kLargest || (size > 0 && size < 1))
    return Str("{:.6g}", amount);
  const std::int64_t cents = std::llround(size * 100);
  return Str("{}{}{}", amount < 0 ? "-" : "", Grouped(cents / 100),
             cents % 100 == 0 ? "" : Str(".{:02}", cents % 100));
}

std::string DescribeSide(const AuditSide& side) {
  return Str("{} ({})", side.table, Join(side.columns));
}

std::string DescribeTime(const std::string& instant) {
  return instant.size() < 16 ? instant
                             : Str("{} {} UTC", instant.substr(0, 10), instant.substr(11, 5));
}

std::string DescribeCommit(const AuditCommit& commit) {
  if (commit.or_earlier) return Str("Version {} or an earlier one", commit.version);
  std::vector<std::string> facts = {commit.operation, DescribeTime(commit.time)};
  if (!commit.engine.empty())
    facts[0] += Str("{}by {}", facts[0].empty() ? "" : " ", commit.engine);
  std::erase(facts, "");
  return Str("Version {}{}", commit.version, facts.empty() ? "" : Str(" ({})", Join(facts)));
}

std::string DescribeValues(const std::vector<std::string>& names,
                           const std::vector<AuditValue>& key) {
  return apply::DescribeKey(names, Map(key, [](const AuditValue& value) { return Cell{value}; }));
}

std::vector<const AuditKey*> KeysOf(const AuditTable& table) {
  auto keys = Map(table.keys, [](const AuditKey& key) { return &key; });
  if (table.whole_rows) keys.push_back(&*table.whole_rows);
  return keys;
}

}  // namespace audit

std::string_view ToString(Harm harm) {
  constexpr std::array<std::string_view, 3> kNames = {"low", "medium", "high"};
  return kNames[static_cast<std::size_t>(harm)];
}

std::string Describe(const AuditReport& report) {
  return Str("{}, {} and {}", Counted(std::ssize(report.tables), "table"),
             Counted(report.rows, "row"), Counted(std::ssize(report.relations), "join"));
}

}  // namespace lakekey
