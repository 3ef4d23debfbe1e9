#include "apps/tune/diagnosis.h"

#include <algorithm>
#include <functional>
#include <tuple>

#include "base/error.h"
#include "base/text.h"

namespace lakekey::tune {
namespace {

// The share of the run's time that a fix must save. Less could not be told from noise.
constexpr double kMinSaving = 0.05;

void Rank(Diagnoses& diagnoses) {
  std::ranges::stable_sort(diagnoses, std::greater(), [](const Diagnosis& diagnosis) {
    return std::tuple(diagnosis.is_failure, diagnosis.seconds_saved);
  });
}

// Merges diagnoses that share a fix. The result has the first one's evidence and the largest value.
Diagnosis Combine(const Diagnoses& alike) {
  Diagnosis all = alike.front();
  std::vector<std::int64_t>& stages = all.finding.stages;
  for (const Diagnosis& other : std::span(alike).subspan(1)) {
    all.seconds_saved += other.seconds_saved;
    if (other.amount > all.amount) {
      all.amount = other.amount;
      all.finding.value = other.finding.value;
    }
    stages.insert(stages.end(), other.finding.stages.begin(), other.finding.stages.end());
  }
  std::ranges::sort(stages);
  stages.erase(std::ranges::unique(stages).begin(), stages.end());
  if (alike.size() > 1) {
    all.finding.evidence +=
        Str(" The same is true of {}.", Counted(std::ssize(alike) - 1, "other stage"));
  }
  return all;
}

}  // namespace

std::vector<TuneFinding> Advise(const Application& app) {
  Diagnoses found;
  DiagnosePartitions(app, found);
  DiagnoseJoins(app, found);
  DiagnoseMemory(app, found);
  Rank(found);

  std::map<std::tuple<std::string, std::string, std::string>, Diagnoses> by_fix;
  for (const Diagnosis& diagnosis : found) {
    const TuneFinding& finding = diagnosis.finding;
    by_fix[{finding.symptom, finding.setting, finding.setting.empty() ? finding.advice : ""}]
        .push_back(diagnosis);
  }
  found.clear();
  for (const auto& [fix, alike] : by_fix) found.push_back(Combine(alike));
  Rank(found);

  std::vector<TuneFinding> findings;
  std::set<std::string> settings;
  for (const Diagnosis& diagnosis : found) {
    const bool matters = diagnosis.is_failure || diagnosis.is_risk ||
                         diagnosis.seconds_saved >= kMinSaving * app.run.seconds;
    const std::string& setting = diagnosis.finding.setting;
    if (matters && (setting.empty() || settings.insert(setting).second)) {
      findings.push_back(diagnosis.finding);
    }
  }
  return findings;
}

}  // namespace lakekey::tune
