#include "apply/cdc_declaration.h"
#include "apply/check.h"
#include "apply/examples.h"
#include "base/error.h"
#include "base/text.h"
#include "index/declarations.h"

// Refusals that follow from a failed check.
namespace lakekey::apply {

std::string DescribeFailure(const CheckReport& report) {
  if (report.duplicate_keys > 0) {
    return Str("the key ({}) has {}, with {}:{}", Join(report.key),
               Counted(report.duplicate_keys, "repeated value"),
               Counted(report.surplus_rows, "surplus row"),
               DescribeExamples(report.key, report.examples));
  }
  if (report.null_key_rows > 0 && !report.allow_null) {
    return Str("the key ({}) has a NULL in {}: {}", Join(report.key),
               Counted(report.null_key_rows, "row"), Describe(report.null_examples));
  }
  std::vector<std::string> broken;
  for (const ReferenceReport& item : report.references) {
    if (item.orphan_rows == 0) continue;
    broken.push_back(Str("the reference {} has {}:{}", Describe(item.reference),
                         Counted(item.orphan_rows, "orphan row"),
                         DescribeExamples(item.reference.columns, item.examples)));
  }
  return Join(broken, "\n");
}

std::unique_ptr<io::Sink> OpenOutput(const Context& context, const Output& output,
                                     io::TableRules rules) {
  rules.vet = [&context](const table::SnapshotPtr& proposed) {
    RequireNoCdc(*proposed->definition(), "writing rows to it");
    if (index::ReadDeclarations(*proposed->definition()).empty()) return false;
    const CheckReport found = CheckTable(context, {}, proposed);
    if (found.holds) return true;
    throw Error(
        ErrorKind::kViolation,
        Str("{} would break what it declares: {}", proposed->path(), DescribeFailure(found)),
        "fix the rows, or update the table with lakekey merge");
  };
  return io::OpenSink(context, output, std::move(rules));
}

}  // namespace lakekey::apply
