#include "apps/stream/window.h"

#include <algorithm>

#include "base/packing.h"

namespace lakekey::stream {
namespace {

Instant Before(Instant time, Instant span) { return time <= kNever + span ? kNever : time - span; }

}  // namespace

std::int64_t* KeyHistogram::Add(Instant time, std::int64_t count) {
  constexpr std::size_t kMaxTimes = 2048;
  const auto entry = keys.try_emplace(BucketOf(time)).first;
  entry->second += count;
  if (entry->second <= 0) {
    keys.erase(entry);
    return nullptr;
  }
  if (keys.size() <= kMaxTimes) return &entry->second;
  bucket_width *= 2;
  for (const auto& [old_time, old_count] : std::exchange(keys, {})) Add(old_time, old_count);
  return nullptr;
}

void KeyHistogram::Expire(Instant cutoff) {
  for (; !keys.empty() && keys.begin()->first <= cutoff; keys.erase(keys.begin()))
    expired += keys.begin()->second;
  if (keys.empty()) bucket_width = 1;
}

std::int64_t KeyHistogram::Total() const {
  std::int64_t total = 0;
  for (const auto& [time, count] : keys) total += count;
  return total;
}

void Window::Advance(Instant to) {
  watermark = std::max(watermark, to);
  if (ttl < kEndless) cutoff = std::max(cutoff, Before(watermark, ttl));
}

void Window::UpdateWatermark() {
  slowest_ = INT64_MAX;
  bool is_confirmed = false;
  for (const auto& [partition, has_rows] : active_) {
    Instant greatest = partitions[partition].greatest;
    is_confirmed |= greatest != kNever;
    // A partition that has had a single event holds the others back only as far as that event.
    if (const auto only = outliers.find(partition);
        greatest == kNever && !has_rows && only != outliers.end()) {
      greatest = only->second.time;
    }
    slowest_ = std::min(slowest_, greatest);
  }
  if (is_confirmed && lateness < kEndless) Advance(Before(slowest_, lateness));
}

void Window::SetActive(std::map<std::int32_t, bool> active) {
  active_ = std::move(active);
  UpdateWatermark();
}

// Whether the watermark would pass `greatest` by more than the TTL, or by more than an hour.
bool Window::IsFarAhead(Instant time, Instant greatest) const {
  constexpr Instant kHour = 3'600'000'000;
  return greatest == kNever || Before(Before(time, lateness), std::min(ttl, kHour)) > greatest;
}

Instant Window::GreatestWith(const Event& event, RowOutcome outcome, Instant greatest) {
  if (!IsFarAhead(event.time, greatest)) {
    if (outcome == RowOutcome::kNew && !outliers.empty()) outliers.erase(event.partition);
    return std::max(greatest, event.time);
  }
  const auto [held, is_first] = outliers.try_emplace(event.partition);
  Outlier& outlier = held->second;
  if (!is_first) {
    if (outcome == RowOutcome::kDuplicate && event.key == outlier.key) return greatest;
    const auto [earlier, later] = std::minmax(outlier.time, event.time);
    greatest = std::max(greatest, IsFarAhead(later, earlier) ? earlier : later);
    if (event.time <= greatest) {
      outliers.erase(held);
      return greatest;
    }
  }
  outlier.time = event.time;
  outlier.key = event.key;
  return greatest;
}

RowOutcome Window::Classify(const Event& event, Instant now, bool emits_late, Times& times) {
  const Instant time = event.time;
  const auto at = [&](std::size_t offset) { return Load<Instant>(&times[offset]); };
  // The first remembered time that is less than the TTL before this one, or else after it.
  const Instant floor = std::max(cutoff, Before(time, ttl));
  std::size_t next = times.size();
  while (next > 0 && at(next - sizeof(Instant)) > floor) next -= sizeof(Instant);
  RowOutcome outcome = time < watermark ? RowOutcome::kLate : RowOutcome::kNew;
  if (next < times.size() && at(next) < time + ttl) {
    outcome = RowOutcome::kDuplicate;
  } else if (time > cutoff && (outcome == RowOutcome::kNew || emits_late)) {
    times.insert(next, reinterpret_cast<const char*>(&time), sizeof(time));
    while (at(0) <= cutoff) times.erase(0, sizeof(Instant));
  }

  if (time > now) return outcome;
  Instant& greatest = partitions[event.partition].greatest;
  const Instant before = std::exchange(greatest, GreatestWith(event, outcome, greatest));
  if (greatest > before && before <= slowest_) UpdateWatermark();
  return outcome;
}

}  // namespace lakekey::stream
