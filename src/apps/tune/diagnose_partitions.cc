#include <algorithm>
#include <cmath>

#include "apps/tune/diagnosis.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace lakekey::tune {
namespace {

constexpr std::int64_t kTaskBytes = 200'000'000;
constexpr double kHotKeySkew = 5;
// Up to Spark's default, more partitions cost next to nothing.
constexpr std::int64_t kCheapPartitions = 200;
constexpr const char* kAdaptive = "spark.sql.adaptive.enabled";
constexpr const char* kCoalesce = "spark.sql.adaptive.coalescePartitions.enabled";
constexpr const char* kParallelism = "spark.default.parallelism";

// The partitions of one stage, and what decides their number.
class StagePartitions {
 public:
  StagePartitions(const Application& app, const Stage& stage)
      : app_(app), stage_(stage), settings_(*stage.settings) {
    constexpr const char* kInitial = "spark.sql.adaptive.coalescePartitions.initialPartitionNum";
    if (!stage.is_sql) {
      const auto count = settings_.Amount(kParallelism);
      if (count ? *count == stage.tasks : ReadsShuffle()) setting_ = kParallelism;
    } else if (ReadsShuffle() &&
               (!stage.shuffle || stage.shuffle->partitioning == Partitioning::kSetting)) {
      coalesces_ = IsAdaptive(app, stage) && settings_.Flag(kCoalesce, true);
      setting_ =
          coalesces_ && settings_.Amount(kInitial) ? kInitial : "spark.sql.shuffle.partitions";
    }
  }

  const std::string& setting() const { return setting_; }

  /// The fewest partitions that keep the tasks within kTaskBytes.
  std::int64_t NeededForSize() const { return DivideUp(Bytes(), kTaskBytes); }

  bool HasHotKey() const {
    const bool is_large =
        stage_.task_rows.largest >= 100'000 || stage_.task_bytes.largest >= 8'000'000;
    // Coalescing fills one partition and leaves the rest to a second.
    const bool is_remainder =
        coalesces_ && stage_.tasks == 2 && stage_.task_bytes.largest <= CoalescedBytes();
    return ReadsShuffle() && stage_.skew >= kHotKeySkew && is_large && !is_remainder;
  }

  Diagnosis HotKey() const {
    const Shuffle shuffle = stage_.shuffle.value_or(Shuffle{});
    Diagnosis hot = Diagnose(
        "hot_key",
        Str("One task of stage {}{} read {} in {}, {}, and took {:.1f} s of the stage's {:.1f} s.",
            stage_.id,
            shuffle.columns.empty()
                ? ""
                : Str(" ({} by {})", shuffle.reader.empty() ? "shuffle" : shuffle.reader,
                      shuffle.columns),
            ByteSize(stage_.task_bytes.largest), Counted(stage_.task_rows.largest, "row"),
            stage_.reading_tasks == 1 ? "which is all"
                                      : Str("{:.0f} times the median", stage_.skew),
            Ratio(stage_.largest_task_ms, 1000), stage_.seconds));
    hot.seconds_saved = Ratio(stage_.largest_task_ms, 1000) * (1 - (1 / stage_.skew));
    std::string& advice = hot.finding.advice;
    advice = "More partitions will not help, because a key's rows all go to one task. ";
    constexpr const char* kSkewJoin = "spark.sql.adaptive.skewJoin.enabled";
    const bool is_adaptive = IsAdaptive(app_, stage_);
    const std::int64_t split_above =
        settings_.Amount("spark.sql.adaptive.skewJoin.skewedPartitionThresholdInBytes")
            .value_or(256 * kMiB);
    if (shuffle.reader == "join" && !stage_.is_streaming &&
        stage_.task_bytes.largest > split_above &&
        (!is_adaptive || !settings_.Flag(kSkewJoin, true))) {
      hot.finding.setting = is_adaptive ? kSkewJoin : kAdaptive;
      hot.finding.value = "true";
      advice += "Adaptive execution can split a join's skewed partition.";
    } else if (shuffle.reader.ends_with("join")) {
      advice += "Join that key apart (it is often NULL or a default), or add a salt to it.";
    } else {
      advice +=
          "Filter that key out if it is NULL or a default, or reduce it in two steps, "
          "first by the key and a salt.";
    }
    return hot;
  }

  bool Spills() const {
    const std::int64_t moved = std::max(stage_.task_bytes.total, stage_.shuffle_write_bytes);
    return stage_.disk_spill_bytes > 0 && stage_.disk_spill_bytes >= moved / 10 &&
           (!HasHotKey() ||
            stage_.spilling_tasks > std::max<std::int64_t>(1, stage_.reading_tasks / 2));
  }

  Diagnosis Spill() const {
    Diagnosis spill = Diagnose(
        "spill", Str("Stage {} read {} in {}, and {} of them spilled {} to disk.", stage_.id,
                     ByteSize(stage_.task_bytes.total), Counted(stage_.measured_tasks, "task"),
                     Grouped(stage_.spilling_tasks), ByteSize(stage_.disk_spill_bytes)));
    spill.seconds_saved = OwnSeconds(app_, stage_) / 2;
    // How many times a task's data would fill the memory that it got.
    const double overflow = std::clamp(
        1 + Ratio(stage_.memory_spill_bytes / stage_.spilling_tasks, stage_.peak_memory_bytes), 2.0,
        1000.0);
    // Sorters grow by doubling, so they need room to spare.
    const std::int64_t to_fit = std::llround(
        2 * overflow * static_cast<double>(std::min<std::int64_t>(stage_.tasks, INT32_MAX)));
    if (stage_.shuffle && stage_.shuffle->partitioning == Partitioning::kSingle) {
      spill.finding.advice =
          "The query puts all rows in one partition, as a window without PARTITION BY does. "
          "Give it columns to partition by.";
    } else if (IsOversized()) {
      Resize(NeededForSize(), "Smaller tasks need less memory.", spill);
    } else if (ReadsShuffle() && to_fit <= kCheapPartitions &&
               (!coalesces_ || Bytes() / to_fit >= CoalescedBytes())) {
      Resize(to_fit, "Smaller tasks need less memory.", spill);
    } else {
      RecommendMoreMemory(app_, overflow, spill);
    }
    return spill;
  }

  bool IsOversized() const {
    return ReadsShuffle() && NeededForSize() > stage_.tasks + (stage_.tasks / 2) &&
           (!coalesces_ || NeededForSize() > settings_.Amount(setting_).value_or(200));
  }

  Diagnosis OutOfMemory() const {
    Diagnosis failure =
        Diagnose("out_of_memory", Str("In stage {}, {} ran out of memory.", stage_.id,
                                      Counted(stage_.heap_failures, "task")));
    failure.is_failure = true;
    if (IsOversized() && !HasHotKey()) {
      Resize(NeededForSize(), "Smaller tasks need less memory.", failure);
    } else {
      RecommendMoreMemory(app_, 2, failure);
    }
    return failure;
  }

  bool HasTinyTasks() const {
    return (ReadsShuffle() || !setting_.empty()) && stage_.measured_tasks >= 100 &&
           stage_.tasks >= 8 * app_.run.cores && stage_.task_bytes.median < 1'000'000 &&
           stage_.task_ms.median < 200;
  }

  /// `needed` is the fewest partitions that suffice for every stage under the same setting.
  void TooMany(std::int64_t needed, Diagnoses& found) const {
    Diagnosis many =
        Diagnose("too_many_partitions",
                 Str("Stage {} read {} in {}. The median task read {} and ran {} ms.", stage_.id,
                     ByteSize(stage_.task_bytes.total), Counted(stage_.measured_tasks, "task"),
                     ByteSize(stage_.task_bytes.median), stage_.task_ms.median));
    many.seconds_saved = OwnSeconds(app_, stage_) * 0.8;
    Diagnosis adaptive = many;
    needed = std::max({needed, NeededForSize(), 2 * app_.run.cores});
    if (needed <= stage_.tasks / 4) {
      Resize(needed, "Starting such tasks costs more than their work.", many);
      found.push_back(many);
    }
    if (stage_.is_sql && !setting_.empty() && !coalesces_ && !stage_.is_streaming) {
      adaptive.seconds_saved *= 0.9;
      adaptive.finding.symptom = "adaptive_off";
      adaptive.finding.setting = IsAdaptive(app_, stage_) ? kCoalesce : kAdaptive;
      adaptive.finding.value = "true";
      adaptive.finding.advice = "Adaptive execution merges small partitions as a query runs.";
      found.push_back(adaptive);
    }
  }

  bool LeavesCoresIdle() const {
    const bool was_coalesced =
        coalesces_ && stage_.tasks < settings_.Amount(setting_).value_or(200);
    return !setting_.empty() && !was_coalesced && stage_.tasks <= app_.run.cores / 2 &&
           stage_.task_ms.median >= 10'000;
  }

  Diagnosis TooFew() const {
    Diagnosis few =
        Diagnose("too_few_partitions", Str("Stage {} ran {} on {} for {:.1f} s.", stage_.id,
                                           Counted(stage_.tasks, "task"),
                                           Counted(app_.run.cores, "core"), stage_.seconds));
    few.seconds_saved = OwnSeconds(app_, stage_) * (1 - Ratio(stage_.tasks, app_.run.cores));
    Resize(std::max(NeededForSize(), 2 * app_.run.cores), "The other cores had no work.", few);
    return few;
  }

 private:
  bool ReadsShuffle() const { return stage_.shuffle_read_bytes > stage_.input_bytes; }

  // The bytes that the stage reads from shuffles, extrapolated to its unfinished tasks.
  std::int64_t Bytes() const {
    const double mean = Ratio(stage_.shuffle_read_bytes, stage_.measured_tasks);
    return std::llround(std::min(mean * static_cast<double>(stage_.tasks), 1e17));
  }

  // Adaptive execution merges partitions up to this size.
  std::int64_t CoalescedBytes() const {
    const std::int64_t advisory =
        settings_.Amount("spark.sql.adaptive.advisoryPartitionSizeInBytes").value_or(64 * kMiB);
    return settings_.Flag("spark.sql.adaptive.coalescePartitions.parallelismFirst", true)
               ? std::min(advisory, std::max(Bytes() / app_.run.cores, kMiB))
               : advisory;
  }

  Diagnosis Diagnose(const char* symptom, std::string evidence) const {
    return {{.symptom = symptom, .evidence = std::move(evidence), .stages = {stage_.id}}};
  }

  // Recommends `count` partitions, rounded up to whole waves of tasks.
  void Resize(std::int64_t count, const char* why, Diagnosis& diagnosis) const {
    count = DivideUp(count, app_.run.cores) * app_.run.cores;
    RecommendSetting(setting_, count, diagnosis);
    std::string& advice = diagnosis.finding.advice;
    advice = why;
    if (setting_.empty()) {
      diagnosis.finding.value.clear();
      advice += Str(" The job's code chooses this number of partitions: make it {}.", count);
    } else if (stage_.is_streaming) {
      advice += " A stream with state keeps its number of partitions until its checkpoint is new.";
    } else if (!stage_.is_sql) {
      advice += " If the code passes a number of partitions, change that instead.";
    }
  }

  const Application& app_;
  const Stage& stage_;
  const Settings& settings_;
  std::string setting_;  // The setting that decides the partition count, if any.
  bool coalesces_ = false;
};

}  // namespace

void DiagnosePartitions(const Application& app, Diagnoses& found) {
  // One setting serves many stages, so fewer partitions must suit those that have real work too.
  std::map<std::string, std::int64_t> needed;
  double task_seconds = 0;
  for (const auto& [id, stage] : app.stages) {
    task_seconds += Ratio(stage.task_ms.total, 1000);
    const StagePartitions partitions(app, stage);
    if (partitions.setting().empty()) continue;
    std::int64_t& most = needed[partitions.setting()];
    most = std::max({most, partitions.NeededForSize(), partitions.Spills() ? stage.tasks : 0});
  }
  const bool is_half_idle = task_seconds < app.run.seconds * Ratio(app.run.cores, 2);
  for (const auto& [id, stage] : app.stages) {
    const StagePartitions partitions(app, stage);
    if (stage.heap_failures > 0) found.push_back(partitions.OutOfMemory());
    if (partitions.HasHotKey()) found.push_back(partitions.HotKey());
    if (partitions.Spills()) {
      found.push_back(partitions.Spill());
    } else if (partitions.HasHotKey()) {
      continue;
    } else if (partitions.HasTinyTasks()) {
      partitions.TooMany(needed[partitions.setting()], found);
    } else if (is_half_idle && partitions.LeavesCoresIdle()) {
      found.push_back(partitions.TooFew());
    }
  }
}

bool IsAdaptive(const Application& app, const Stage& stage) {
  const std::string& version = app.run.spark_version;
  const bool by_default = app.is_databricks || version.empty() || version >= "3.2";
  return !stage.is_streaming && stage.settings->Flag(kAdaptive, by_default);
}

}  // namespace lakekey::tune
