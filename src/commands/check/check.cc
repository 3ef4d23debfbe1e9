#include "apply/check.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "index/declarations.h"

namespace lakekey {
namespace {

std::vector<ConstraintReport> CatalogConstraints(const CheckOptions& options,
                                                 const io::Input& input) {
  std::vector<ConstraintReport> constraints;
  if (!input.snapshot || !apply::NamesNoKey(options)) return constraints;
  for (const catalog::Constraint& each : catalog::ConstraintsOf(options.source.path)) {
    const auto columns = index::AsColumns(*input.snapshot->definition(), each.columns);
    if (!columns) {
      throw Error(ErrorKind::kUsage,
                  Str("the catalog declares {} on ({}), but {} lacks such a column", each.name,
                      Join(each.columns), options.source.path),
                  Msg("drop the constraint in the catalog, or name a key with `--key`"));
    }
    constraints.push_back({each.name, {*columns, each.parent, each.parent_columns}, each.rely});
  }
  return constraints;
}

// `report` has already checked the constraint, unless the table declares another key of its own.
bool ConstraintHolds(const Context& context, CheckOptions options, const io::Input& input,
                     const Reference& constraint, CheckReport& report) {
  if (!constraint.parent.empty()) {
    return std::ranges::any_of(report.references, [&](const ReferenceReport& item) {
      return index::IsSameReference(item.reference, constraint) && item.orphan_rows == 0;
    });
  }
  if (std::ranges::is_permutation(constraint.columns, report.key))
    return report.duplicate_keys == 0 && (options.allow_null || report.null_key_rows == 0);
  options.key = constraint.columns;
  const CheckReport other = apply::CheckAndProve(context, options, input);
  report.rows_scanned += other.rows_scanned;
  return other.holds;
}

}  // namespace

CheckReport Check(const CheckOptions& options) {
  RefuseIf(options.exact && !options.key.empty(),
           "`--exact` makes whole rows the key, and `--key` names another", "use one of them");
  const Context context(options.resources);
  const io::Input input = io::OpenInput(context, options.source, {.parts = table::Parts::kFiles});
  std::vector<ConstraintReport> constraints = CatalogConstraints(options, input);
  CheckReport report = apply::CheckAndProve(context, options, input);
  for (ConstraintReport& item : constraints) {
    item.holds = ConstraintHolds(context, options, input, item.reference, report);
    report.holds &= item.holds;
  }
  report.constraints = std::move(constraints);
  return report;
}

}  // namespace lakekey
