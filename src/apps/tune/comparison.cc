#include <algorithm>
#include <cmath>

#include "apps/tune/application.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"

namespace lakekey::tune {
namespace {

using Runs = std::vector<SparkRun>;
using SettingValues = std::map<std::string, std::set<std::string>>;

// A setting has several values if a session changed it, or if the runs disagree.
SettingValues SettingsOfAll(const std::vector<Application>& apps, const char* side,
                            std::vector<std::string>& warnings) {
  std::vector<SettingValues> each;
  SettingValues all;
  for (const Application& app : apps) {
    SettingValues& values = each.emplace_back(app.session_settings);
    for (const auto& [name, value] : app.settings.values) values.insert({name, {value}});
    std::erase_if(values, [](const auto& entry) {
      // A cluster that is started for each run has a new address.
      return IsRunSpecific(entry.first) || entry.second.begin()->starts_with("spark://");
    });
    for (const auto& [name, own] : values) all[name].insert(own.begin(), own.end());
  }
  std::vector<std::string> mixed;
  for (const auto& setting : all) {
    const auto agrees = [&](SettingValues& values) {
      return values[setting.first] == setting.second;
    };
    if (!std::ranges::all_of(each, agrees)) mixed.push_back(setting.first);
  }
  if (!mixed.empty()) {
    warnings.push_back(Str("the runs {} differ among themselves in {}", side, Join(mixed)));
  }
  return all;
}

std::vector<SettingChange> ChangedSettings(SettingValues before, SettingValues after) {
  for (const auto& [name, values] : after) before.try_emplace(name);
  std::vector<SettingChange> changes;
  for (const auto& setting : before) {
    const std::string& name = setting.first;
    const auto show = [&](const std::set<std::string>& values) -> std::optional<std::string> {
      if (values.empty()) return std::nullopt;
      return Join(Map(values, std::bind_front(Redacted, name)), " and ");
    };
    if (setting.second != after[name]) {
      changes.push_back({name, show(setting.second), show(after[name])});
    }
  }
  return changes;
}

double MedianSeconds(Runs runs) {
  std::ranges::sort(runs, {}, &SparkRun::seconds);
  return (runs[(runs.size() - 1) / 2].seconds + runs[runs.size() / 2].seconds) / 2;
}

bool InputChanged(const TuneComparison& comparison, std::vector<std::string>& warnings) {
  Runs runs = comparison.before;
  runs.insert(runs.end(), comparison.after.begin(), comparison.after.end());
  std::erase_if(runs, [](const SparkRun& run) { return run.failed_jobs > 0; });
  if (runs.empty()) return false;
  for (const auto measure : {&SparkRun::input_rows, &SparkRun::input_bytes}) {
    const auto [least, most] = std::ranges::minmax(runs, {}, measure);
    if (Ratio(most.*measure - least.*measure, most.*measure) <= 0.02) continue;
    const auto describe = [](const SparkRun& run) {
      return Str("{} read {} in {}", run.log, ByteSize(run.input_bytes),
                 Counted(run.input_rows, "row"));
    };
    warnings.push_back(Str("the input changed, so the times may not be comparable: {}, and {}",
                           describe(least), describe(most)));
    return true;
  }
  return false;
}

void CompareTimes(TuneComparison& comparison) {
  const double before = comparison.seconds_before;
  const double after = comparison.seconds_after;
  const bool is_faster = after < before;
  const bool has_repeats = std::min(comparison.before.size(), comparison.after.size()) >= 3;
  const double noise = has_repeats ? 0.05 : 0.10;
  std::int64_t agreeing = 0;
  for (const SparkRun& old_run : comparison.before) {
    agreeing += std::ranges::count_if(comparison.after, [&](const SparkRun& new_run) {
      return is_faster ? new_run.seconds < old_run.seconds : new_run.seconds > old_run.seconds;
    });
  }
  const double change = std::abs(after - before) / std::max(before, 0.001);
  comparison.reason = Str("{:.1f} s became {:.1f} s, {:.0f}% {}", before, after, 100 * change,
                          is_faster ? "less" : "more");
  if (change <= noise) {
    comparison.reason += Str(", and up to {:.0f}% may be chance.", 100 * noise);
  } else if (Ratio(agreeing, std::ssize(comparison.before) * std::ssize(comparison.after)) < 0.9) {
    comparison.reason += ", but the times before and after overlap.";
  } else {
    comparison.verdict = is_faster ? TuneVerdict::kKeep : TuneVerdict::kRevert;
    comparison.reason += ".";
  }
  if (!has_repeats) comparison.reason += " Three runs on each side would be surer.";
}

void DecideVerdict(TuneComparison& comparison, std::vector<std::string>& warnings) {
  const auto failed_share = [](const Runs& runs) {
    const auto failed = [](const SparkRun& run) { return run.failed_jobs > 0; };
    return Ratio(std::ranges::count_if(runs, failed), std::ssize(runs));
  };
  const double before = failed_share(comparison.before);
  const double after = failed_share(comparison.after);
  if (before == after) {
    if (before > 0) warnings.emplace_back("jobs failed or did not end both before and after");
    CompareTimes(comparison);
    return;
  }
  comparison.verdict = after < before ? TuneVerdict::kKeep : TuneVerdict::kRevert;
  comparison.reason =
      Str("A job failed or did not end in {:.0f}% of the runs before, and in "
          "{:.0f}% after.",
          100 * before, 100 * after);
}

}  // namespace

TuneComparison Compare(const std::vector<Application>& before,
                       const std::vector<Application>& after, std::vector<std::string>& warnings) {
  TuneComparison comparison;
  comparison.before = Map(before, &Application::run);
  comparison.after = Map(after, &Application::run);
  comparison.seconds_before = MedianSeconds(comparison.before);
  comparison.seconds_after = MedianSeconds(comparison.after);
  SettingValues old_settings = SettingsOfAll(before, "before", warnings);
  comparison.settings =
      ChangedSettings(std::move(old_settings), SettingsOfAll(after, "after", warnings));
  if (comparison.settings.size() > 1) {
    warnings.push_back(
        Str("{} settings differ, so the effect of each is unknown: change one at a time",
            comparison.settings.size()));
  }
  const SparkRun& old_run = MedianRun(before).run;
  const SparkRun& new_run = MedianRun(after).run;
  if (old_run.cores != new_run.cores) {
    warnings.push_back(
        Str("the runs had {} before and {} after", Counted(old_run.cores, "core"), new_run.cores));
  }
  comparison.input_changed = InputChanged(comparison, warnings);
  DecideVerdict(comparison, warnings);
  return comparison;
}

const Application& MedianRun(const std::vector<Application>& runs) {
  auto order = Map(runs, [](const Application& app) { return &app; });
  std::ranges::stable_sort(order, {}, [](const Application* app) { return app->run.seconds; });
  return *order[(order.size() - 1) / 2];
}

}  // namespace lakekey::tune
