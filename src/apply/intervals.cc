#include "apply/intervals.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>

#include "apply/periods.h"
#include "base/packing.h"
#include "base/text.h"
#include "keys/nulls.h"

namespace lakekey::apply {
namespace {

// What the rule needs of a bound, which is a Tick or else encoded bytes.
bool IsMissing(Tick bound) { return bound == kMinTick; }
bool IsMissing(const std::string& bound) { return bound.empty(); }
bool IsOpenEnd(Tick end, bool is_time) { return IsFarEnd(end, is_time); }
bool IsOpenEnd(const std::string& end, bool /*is_time*/) { return end == "\xff"; }
bool IsNextBound(Tick end, Tick start, bool are_times) {
  return IsNextAfter(end, start, are_times);
}
bool IsNextBound(const std::string& /*end*/, const std::string& /*start*/, bool /*are_times*/) {
  return false;
}
void PackBound(std::string& out, Tick bound) { Pack(out, bound); }
void PackBound(std::string& out, const std::string& bound) { PackText(out, bound); }
void UnpackBound(Unpacker& in, Tick& bound) { bound = in.Next<Tick>(); }
void UnpackBound(Unpacker& in, std::string& bound) { bound = in.Text(); }

template <typename Bound>
struct KeyVersion {
  Bound start = {};
  Bound end = {};
  std::int64_t ordinal = 0;  // Tells equal versions apart.
  std::uint32_t group = 0;
  bool is_current = false;

  bool operator<(const KeyVersion& other) const {
    return std::tie(group, start, end, ordinal) <
           std::tie(other.group, other.start, other.end, other.ordinal);
  }
};

// Visits the versions of each key together and in order. They are sorted `capacity` at a time, so a
// key with more versions than that costs further passes, and no more memory.
template <typename Bound, typename Visit>
void ForEachVersion(const Context& context, const keys::Groups& groups, std::size_t capacity,
                    const Visit& visit) {
  std::optional<KeyVersion<Bound>> done;
  std::vector<KeyVersion<Bound>> held;
  while (true) {
    std::optional<KeyVersion<Bound>> limit;
    KeyVersion<Bound> version;
    groups.ForEachOrder([&](std::size_t group, std::string_view packed) {
      Unpacker in(packed);
      UnpackBound(in, version.start);
      UnpackBound(in, version.end);
      version.is_current = in.Next<char>() != 0;
      version.group = static_cast<std::uint32_t>(group);
      ++version.ordinal;
      if (groups.all()[group].rows == 1) {
        if (!done) visit(version);
      } else if ((!done || *done < version) && (!limit || version < *limit)) {
        held.push_back(version);
      }
      if (held.size() < capacity) return;
      const auto middle = held.begin() + static_cast<std::ptrdiff_t>(capacity / 2);
      std::nth_element(held.begin(), middle, held.end());
      limit = *middle;
      held.erase(middle, held.end());
    });
    std::sort(held.begin(), held.end());
    for (const KeyVersion<Bound>& each : held) visit(each);
    if (!limit) return;
    done = held.back();
    held.clear();
    context.CheckCancelled();
  }
}

// Applies the rule to versions that come in the order of their starts, key by key.
template <typename Bound>
class VersionSweep {
 public:
  VersionSweep(std::size_t groups, bool is_inclusive, bool is_strict, bool has_times)
      : is_inclusive_(is_inclusive),
        is_strict_(is_strict),
        has_times_(has_times),
        faults_(groups) {}

  void Add(const KeyVersion<Bound>& version) {
    if (version.group != key_.group) key_ = {.group = version.group};
    const auto& [start, end, ordinal, group, is_current] = version;
    if (is_current && std::exchange(key_.has_flag, true)) Note(kStaleFlag, counts_.stale_flag);
    if (is_strict_ && IsMissing(start)) Note(kWithoutStart, counts_.without_start);
    if (is_inclusive_ ? end < start : end <= start) {
      const bool is_empty = is_inclusive_ ? IsNextBound(end, start, has_times_) : end == start;
      if (!is_empty || is_strict_) Note(kBackwards, counts_.backwards);
      return;
    }
    key_.lacks_start |= IsMissing(start);
    const bool is_open = IsOpenEnd(end, has_times_);
    if (key_.reach) AddSuccessor(start, is_open);
    if (is_open && !std::exchange(key_.is_open, true)) ++counts_.open_keys;
    key_.is_flag_passed |= is_current;
    if (!key_.reach || *key_.reach < end) key_.reach = end;
  }

  bool IsBroken(std::size_t group) const { return faults_[group] != 0; }

  void AddTo(VersionCounts& total) const {
    total.keys += std::ssize(faults_);
    for (const auto count :
         {&VersionCounts::open_keys, &VersionCounts::successors, &VersionCounts::at_end,
          &VersionCounts::after_end, &VersionCounts::broken_keys, &VersionCounts::overlapping,
          &VersionCounts::open_twice, &VersionCounts::backwards, &VersionCounts::without_start,
          &VersionCounts::stale_flag}) {
      total.*count += counts_.*count;
    }
  }

 private:
  enum Fault : std::uint8_t {
    kOverlapping = 1,
    kOpenTwice = 2,
    kBackwards = 4,
    kWithoutStart = 8,
    kStaleFlag = 16,
  };

  // What the earlier versions of the key were like.
  struct Key {
    std::uint32_t group = UINT32_MAX;
    std::optional<Bound> reach;  // The latest end.
    bool is_open = false;
    bool lacks_start = false;
    bool has_flag = false;
    bool is_flag_passed = false;  // As has_flag, but empty versions do not count.
  };

  void AddSuccessor(const Bound& start, bool is_open) {
    const Bound& reach = *key_.reach;
    ++counts_.successors;
    if (start == reach) ++counts_.at_end;
    if (IsNextBound(reach, start, has_times_)) ++counts_.after_end;
    if (is_inclusive_ ? reach < start : reach <= start) {
      if (key_.is_flag_passed) Note(kStaleFlag, counts_.stale_flag);
    } else if (is_open && key_.is_open) {
      Note(kOpenTwice, counts_.open_twice);
    } else if (key_.lacks_start) {
      Note(kWithoutStart, counts_.without_start);
    } else {
      Note(kOverlapping, counts_.overlapping);
    }
  }

  void Note(Fault fault, std::int64_t& count) {
    std::uint8_t& known = faults_[key_.group];
    if (known == 0) ++counts_.broken_keys;
    if ((known & fault) == 0) ++count;
    known |= fault;
  }

  bool is_inclusive_;
  bool is_strict_;
  bool has_times_;
  std::vector<std::uint8_t> faults_;
  Key key_;
  VersionCounts counts_;
};

template <typename Bound>
VersionFindings SweepVersions(const Context& context, const HistoryKey& key, PeriodReader& reader,
                              const RowSet& rows, std::size_t examples, bool is_strict) {
  RowSet null_keys = RowSet::Sparse(rows.size());
  keys::Grouper grouper(context, 2 * rows.Count());
  std::atomic<std::size_t> longest = 0;
  reader.columns().ForEach(
      rows, "reading versions", [&](const BatchPtr& batch, RowIds ids, std::size_t worker) {
        const auto parts = std::span<const ArrayPtr>(batch->columns()).first(key.columns.size());
        const keys::EncodedRows encoded(parts, batch->num_rows());
        const auto is_null =
            is_strict ? std::vector<std::uint8_t>() : keys::FindNulls(parts, ids, null_keys);
        std::vector<Bound> starts;
        std::vector<Bound> ends;
        reader.ReadBounds(batch, ids, false, starts);
        reader.ReadBounds(batch, ids, true, ends);
        const std::vector<bool> flags = reader.ReadFlags(batch, ids);
        std::string packed;
        for (std::size_t i = 0; i < ids.size(); ++i) {
          if (!is_null.empty() && is_null[i] != 0) continue;
          packed.clear();
          PackBound(packed, starts[i]);
          PackBound(packed, ends[i]);
          packed += static_cast<char>(flags[i]);
          if (packed.size() > longest) longest = packed.size();
          grouper.Add(worker, encoded[i], packed, ids[i]);
        }
      });

  // A sixteenth of the memory, since a vector's capacity can be twice its size.
  constexpr std::size_t kLeastCapacity = 16;
  const std::size_t bytes =
      context.stress().spill ? 0 : context.memory_limit_bytes() / 16 / context.threads();
  const std::size_t capacity =
      std::max(kLeastCapacity, bytes / (sizeof(KeyVersion<Bound>) + longest));
  VersionFindings found{.counts = {.null_key_rows = null_keys.Count(),
                                   .has_times = reader.has_times(),
                                   .has_text = reader.has_text(),
                                   .cleared_flag = reader.cleared_flag()},
                        .first_null_key = null_keys.Next(0)};
  std::mutex mutex;
  keys::WorstKeys worst(examples);
  grouper.Resolve(true, [&](const keys::Groups& groups, std::size_t /*worker*/) {
    VersionSweep<Bound> sweep(groups.all().size(), key.inclusive_end.value_or(false), is_strict,
                              reader.has_times());
    ForEachVersion<Bound>(context, groups, capacity,
                          [&](const KeyVersion<Bound>& version) { sweep.Add(version); });
    worst.Offer(groups, [&](const keys::Group& group) {
      return sweep.IsBroken(&group - groups.all().data());
    });
    const std::scoped_lock lock(mutex);
    sweep.AddTo(found.counts);
  });
  found.worst = worst.Take();
  return found;
}

}  // namespace

VersionFindings CheckVersions(const Context& context, const HistoryKey& key,
                              const types::RowSource& table, const RowSet& rows,
                              std::size_t examples, bool is_strict) {
  PeriodReader reader(context, table, key);
  return reader.has_ticks()
             ? SweepVersions<Tick>(context, key, reader, rows, examples, is_strict)
             : SweepVersions<std::string>(context, key, reader, rows, examples, is_strict);
}

HistoryKey HistoryKeyOf(const CdcDeclaration& declaration) {
  return {.columns = declaration.key,
          .from = index::kStartColumn,
          .to = index::kEndColumn,
          .allow_null = true,
          .inclusive_end = false};
}

Overlaps FindOverlaps(const Context& context, const CdcDeclaration& declaration,
                      const types::RowSource& table, const RowSet& rows, std::size_t examples) {
  VersionFindings found =
      CheckVersions(context, HistoryKeyOf(declaration), table, rows, examples, true);
  return {found.counts.broken_keys, std::move(found.worst)};
}

bool IsToolsPeriod(const HistoryKey& key) {
  return EqualsIgnoreCase(key.from, index::kStartColumn) ||
         EqualsIgnoreCase(key.from, "dbt_valid_from");
}

bool SuggestsInclusiveEnds(const VersionCounts& counts) {
  return counts.after_end > counts.at_end && 2 * counts.after_end >= counts.successors;
}

}  // namespace lakekey::apply
