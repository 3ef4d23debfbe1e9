#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "keys/text_order.h"
#include "query/guard/findings.h"
#include "query/passes.h"

namespace lakekey::query {
namespace {

using Level = Finding::Level;

// All that can be said from the parse tree alone.
std::vector<Finding> FindFromParseTree(Workspace& workspace, const Expansion& query,
                                       const std::string& why) {
  const bool joins = sql::AnyNode(query.node, [](const Node& part) {
    return part.kind == NodeKind::kJoin || sql::IsUnnest(part);
  });
  const bool aggregates = sql::AnyNode(query.node, [](const Node& part) {
    return sql::IsAggregate(part) || sql::IsRepeatSensitive(part) ||
           part.kind == NodeKind::kSummarize;
  });
  std::vector<Finding> findings;
  for (const auto& [view, ref] : query.refs) {
    if (ref.subset->FindKeyViolation() == nullptr) continue;
    const bool matters = joins || aggregates;
    findings.push_back(
        DescribeViolatedKey(workspace, *ref.subset, matters ? Level::kRefusal : Level::kNote,
                            matters ? ", and its duplicates can change the answer" : ""));
  }
  const auto is_union = [](const Node& part) {
    return part.Is(NodeKind::kUnion, NodeKind::kUnionByName);
  };
  if (joins || (aggregates && sql::AnyNode(query.node, is_union)))
    findings.push_back(CannotAnalyse(why));
  return findings;
}

struct Analysis {
  std::vector<Finding> findings;
  std::optional<BlockRows> repairs;
  std::int64_t probes = 0;
};

// A rewritten aggregate that DuckDB does not take leaves the query unrepaired.
void KeepRepairsIfValid(Workspace& workspace, const Model& model, Analysis& analysis) {
  try {
    if (!analysis.repairs->replacements.empty()) {
      workspace.connection.Prepare(Emit(model, workspace.connection, *analysis.repairs));
      return;
    }
  } catch (const sql::SqlError&) {
    for (Finding& finding : analysis.findings) finding.repair.clear();
  }
  analysis.repairs.reset();
}

Analysis Analyse(Workspace& workspace, const Expansion& query, const Model* model,
                 const std::string& bind_failure, bool fixes) {
  if (model == nullptr) return {FindFromParseTree(workspace, query, "it uses " + bind_failure)};
  Prober prober(workspace, *model);
  Analysis analysis;
  try {
    analysis.findings = FindViolatedKeys(prober);
  } catch (const sql::SqlError& error) {
    analysis.findings = FindFromParseTree(workspace, query, WhyFailed(error));
  }
  if (fixes) analysis.repairs = BlockRows{{&model->root()}};
  std::ranges::move(FindFanOut(prober, fixes ? &*analysis.repairs : nullptr),
                    std::back_inserter(analysis.findings));
  if (fixes) KeepRepairsIfValid(workspace, *model, analysis);
  analysis.probes = prober.queries_run();
  return analysis;
}

bool DropCopies(TableRef& ref, std::vector<std::string>& warnings) {
  const RowSet& copies = ref.subset->Copies();
  if (copies.Count() == 0) return false;
  warnings.push_back(Str("{} is read without its identical copies, which leaves out {}",
                         ref.table->name(), Counted(copies.Count(), "row")));
  ref.subset = ref.subset->Without(copies);
  return true;
}

void FixKey(const Context& context, TableRef& ref, std::vector<std::string>& warnings) {
  const TableSubset::KeyViolation* violation = ref.subset->FindKeyViolation();
  if (violation == nullptr) return;
  if (!violation->has_rule) {
    DropCopies(ref, warnings);
    return;
  }
  const LakeTable& table = *ref.table;
  keys::RequireValueOrder(context, table.key()->rule, nullptr, *ref.subset->input().rows,
                          *violation->repeated);
  warnings.push_back(
      context.Spell(Msg("{} is read through its declared rule{}, which leaves out {}", table.name(),
                        table.hides_columns() ? "" : index::RuleFlags(table.key()->rule),
                        Counted(violation->losers.Count(), "row"))));
  ref.subset = ref.subset->Without(violation->losers);
}

[[noreturn]] void Refuse(const std::vector<Finding>& refusals, const QueryOptions& options) {
  constexpr std::size_t kMaxShown = 3;
  std::vector<std::string> messages = Map(refusals, &Finding::message);
  messages.resize(std::min(messages.size(), kMaxShown));
  if (options.on_fanout == OnFanout::kFix) {
    messages.emplace_back(
        "no declared rule fixes that, and neither does leaving out copies, or counting each value "
        "once");
  }
  throw Error(ErrorKind::kViolation, Join(messages, "\n  "), refusals[0].hint);
}

}  // namespace

std::optional<BlockRows> GuardQuery(Workspace& workspace, Expansion& query, const Model* model,
                                    const std::string& bind_failure, const QueryOptions& options,
                                    QueryReport& report) {
  std::vector<std::string>& warnings = report.warnings;
  const bool fixes = options.on_fanout == OnFanout::kFix;
  for (auto& [view, ref] : query.refs) {
    if (fixes) FixKey(workspace.context, ref, warnings);
  }
  Analysis analysis;
  for (bool is_changed = true; std::exchange(is_changed, false);) {
    analysis = Analyse(workspace, query, model, bind_failure, fixes);
    report.probes += analysis.probes;
    // One table at a time, since fixing it may clear the others.
    for (const Finding& finding : analysis.findings) {
      for (TableRef* offender : finding.offenders) {
        is_changed = is_changed || (fixes && DropCopies(*offender, warnings));
      }
    }
  }
  std::ranges::stable_sort(analysis.findings, std::greater(), &Finding::level);
  std::vector<Finding> refusals;
  for (Finding& finding : analysis.findings) {
    std::string warning =
        finding.repair.empty()
            ? workspace.context.Spell(Msg("{}\n  hint: {}", finding.message, finding.hint))
            : finding.repair;
    if (Contains(warnings, warning)) continue;
    warnings.push_back(std::move(warning));
    if (!finding.repair.empty()) continue;
    constexpr std::array kLevels = {"note", "warning", "refusal"};
    report.findings.push_back(
        {kLevels.at(static_cast<std::size_t>(finding.level)), finding.kind, finding.message});
    if (options.on_fanout != OnFanout::kWarn &&
        finding.level >= (options.strict ? Level::kWarning : Level::kRefusal)) {
      refusals.push_back(std::move(finding));
    }
  }
  if (!refusals.empty()) Refuse(refusals, options);
  return std::move(analysis.repairs);
}

}  // namespace lakekey::query
