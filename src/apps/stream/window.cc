#include "apps/stream/window.h"

#include <algorithm>

#include "base/packing.h"

namespace lakekey::stream {
namespace {

Instant Before(Instant time, Instant span) { return time <= kNever + span ? kNever : time - span; }

}  // namespace

void KeyHistogram::Add(Instant time, std::int64_t count) {
  constexpr std::size_t kMaxTimes = 2048;
  const auto entry = keys.try_emplace((time + bucket_width - 1) & -bucket_width).first;
  entry->second += count;
  if (entry->second <= 0) keys.erase(entry);
  if (keys.size() <= kMaxTimes) return;
  bucket_width *= 2;
  for (const auto& [old_time, old_count] : std::exchange(keys, {})) Add(old_time, old_count);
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
  if (active_.empty()) return;
  slowest_ = INT64_MAX;
  for (const std::int32_t partition : active_)
    slowest_ = std::min(slowest_, partitions[partition].greatest);
  if (lateness < kEndless) Advance(Before(slowest_, lateness));
}

void Window::SetActive(std::set<std::int32_t> active) {
  active_ = std::move(active);
  UpdateWatermark();
}

RowOutcome Window::Classify(Instant time, std::int32_t partition, Instant now, bool emits_late,
                            Times& times) {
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

  Instant& greatest = partitions[partition].greatest;
  if (time <= now && time > greatest && std::exchange(greatest, time) <= slowest_)
    UpdateWatermark();
  return outcome;
}

}  // namespace lakekey::stream
