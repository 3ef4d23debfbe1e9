#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/postgres/analyzer/analyzer.h"

namespace lakekey::sql::postgres {
namespace {

using Side = FrameBound::Side;

constexpr const char* kWindowError = "42P20";

bool IsWholePartition(const WindowSyntax& window) {
  const bool has_one_peer_group = window.order.empty() && window.unit != "ROWS";
  const auto reaches = [&](const FrameBound& bound, Side end) {
    return bound.side == end || (bound.side == Side::kCurrent && has_one_peer_group);
  };
  return window.exclusion.empty() && reaches(window.start, Side::kFirst) &&
         reaches(window.end, Side::kLast);
}

// DuckDB adds the distance to the key, so this widens the key and casts the distance to suit it.
Value RangeDistance(Value distance, Value& key, Environment& environment) {
  const bool is_moment = key.type.Is(Kind::kDate) || key.type.Is(Kind::kTimestamp) ||
                         (key.type.Is(Kind::kTimestampTz) && environment.time_zone == "UTC");
  const Type type = is_moment              ? Kind::kInterval
                    : key.type.IsInteger() ? Kind::kInt8
                    : key.type.IsFloat()   ? Kind::kFloat8
                                           : Kind::kNumeric;
  const bool is_valid = (is_moment || key.type.Is(Kind::kInt2, Kind::kFloat8)) &&
                        CanCast(distance.type, type, CastContext::kImplicit);
  if (is_valid) distance = Cast(distance, type, environment);
  if (is_valid && type.Is(Kind::kNumeric)) {
    Values both = {key, distance};
    Unify(both, "RANGE", environment);
    key = both[0];
  }
  if (!is_valid || (type.Is(Kind::kNumeric) && !key.type.IsDecimal())) {
    Refuse(Str("RANGE with an offset of type {} from this {}", Spelling(distance.type),
               Spelling(key.type)));
  }
  if (is_moment) return distance;
  const std::string wide = key.type.IsInteger() ? "HUGEINT"
                           : key.type.IsFloat()
                               ? "DOUBLE"
                               : DuckDbName(Type::Decimal(kMaxDecimalDigits, key.type.scale));
  key = {Str("CAST({} AS {})", key.sql, wide), key.type};
  if (!distance.is_null) distance.sql = Str("CAST({} AS {})", distance.sql, wide);
  return distance;
}

}  // namespace

// The window with what it takes from the one that it names.
WindowSyntax Analyzer::CompleteWindow(const WindowSyntax& window) {
  static const std::vector<WindowSyntax> kNone;
  const std::vector<WindowSyntax>& named = level_->windows != nullptr ? *level_->windows : kNone;
  // A named window may build only on an earlier one.
  const auto end = window.name.empty() ? named.end()
                                       : std::ranges::find(named, window.name, &WindowSyntax::name);
  if (end != named.end() && &*end != &window) {
    ThrowAt(window.offset, kWindowError, Str("window \"{}\" is already defined", window.name));
  }
  if (window.base.empty()) return window;
  const auto found = std::ranges::find(named.begin(), end, window.base, &WindowSyntax::name);
  if (found == end) {
    ThrowAt(window.offset, PgError::kUndefinedObject,
            Str("window \"{}\" does not exist", window.base));
  }
  WindowSyntax base = CompleteWindow(*found);
  if (window.is_reference) return base;
  if (!window.partition.empty() || (!window.order.empty() && !base.order.empty()) ||
      !base.unit.empty()) {
    ThrowAt(
        window.offset, kWindowError,
        Str("cannot override the PARTITION BY, ORDER BY or frame of window \"{}\"", window.base));
  }
  WindowSyntax complete = window;
  complete.partition = std::move(base.partition);
  if (complete.order.empty()) complete.order = std::move(base.order);
  return complete;
}

void Analyzer::AnalyzeWindow(const WindowSyntax& written, Call& call) {
  const WindowSyntax window = CompleteWindow(written);
  std::vector<std::string> clauses;
  if (!window.partition.empty()) {
    const auto key = [&](const Expr& expr) { return Key(Sortable(Analyze(expr))); };
    clauses.push_back("PARTITION BY " + Join(Map(window.partition, key)));
  }
  if (IsWholePartition(window)) call.whole_partition = Join(clauses);
  std::vector<SortKey> order = SortKeys(window.order);
  const bool has_distance = window.start.distance || window.end.distance;
  if (window.unit == "RANGE" && has_distance && order.size() != 1) {
    ThrowAt(window.offset, kWindowError,
            "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column");
  }
  if (window.unit == "GROUPS" && order.empty()) {
    ThrowAt(window.offset, kWindowError, "GROUPS mode requires an ORDER BY clause");
  }
  std::string frame;
  if (!window.unit.empty()) {
    const std::string start = BoundSql(window.start, window.unit == "RANGE", order);
    frame = Str("{} BETWEEN {} AND {}{}{}", window.unit, start,
                BoundSql(window.end, window.unit == "RANGE", order),
                window.exclusion.empty() ? "" : " EXCLUDE ", window.exclusion);
  }
  if (!order.empty()) clauses.push_back("ORDER BY " + SortSql(order));
  if (!frame.empty()) clauses.push_back(frame);
  call.over = Str(" OVER ({})", Join(clauses, " "));
}

std::string Analyzer::BoundSql(const FrameBound& bound, bool is_range,
                               std::vector<SortKey>& order) {
  constexpr std::array kWords = {"UNBOUNDED PRECEDING", " PRECEDING", "CURRENT ROW", " FOLLOWING",
                                 "UNBOUNDED FOLLOWING"};
  const char* words = kWords[static_cast<std::size_t>(bound.side)];
  if (!bound.distance) return words;
  const std::size_t references = References();
  Value distance = Analyze(*bound.distance);
  if (References() > references) {
    ThrowAt(bound.distance->offset, "42P10", "a frame's offset must not contain variables");
  }
  distance = is_range ? RangeDistance(distance, order[0].value, environment_)
                      : Coerce(distance, Kind::kInt8, CastContext::kAssignment, "ROWS or GROUPS");
  const PgError negative("22013", "a frame's offset must not be negative");
  const bool is_interval = distance.type.Is(Kind::kInterval);
  if (distance.literal && !is_interval) {
    if (distance.literal->starts_with('-')) throw PgError(negative);
    return distance.sql + words;
  }
  return Splice({}, "CASE WHEN $1 IS NULL THEN $3 WHEN $1 < $2 THEN $4 ELSE $1 END",
                {distance, Verbatim(is_interval ? "INTERVAL 0 DAY" : "0"),
                 Raise({"22004", "a frame's offset must not be null"}), Raise(negative)})
             .sql +
         words;
}

}  // namespace lakekey::sql::postgres
