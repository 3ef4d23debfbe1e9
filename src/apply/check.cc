#include "apply/check.h"

#include <arrow/type.h>

#include <algorithm>

#include "apply/cdc_declaration.h"
#include "apply/examples.h"
#include "apply/intervals.h"
#include "apply/references.h"
#include "apply/rows.h"
#include "base/error.h"
#include "base/text.h"
#include "format/text/options.h"
#include "index/declarations.h"
#include "index/proof.h"
#include "index/prove.h"
#include "sql/duckdb/collation.h"

namespace lakekey::apply {
namespace {

class Checker {
 public:
  Checker(const Context& context, CheckOptions options, io::Input input, bool may_store = true)
      : context_(context),
        options_(std::move(options)),
        input_(std::move(input)),
        may_store_(may_store) {}

  CheckReport Run() {
    report_.columns = input_.rows->column_names();
    if (input_.snapshot) AdoptDeclarations();
    const bool has_key = options_.exact || !options_.key.empty();
    if (!has_key && options_.references.empty()) {
      throw Error(ErrorKind::kUsage, Str("{} declares no key to check", input_.rows->name()),
                  Msg("name one with `--key a,b`, or look for identical rows with `--exact`"));
    }
    report_.key = options_.key;
    report_.allow_null = options_.allow_null;
    for (const Reference& reference : options_.references) {
      report_.references.push_back({Completed(reference)});
    }
    if (input_.IsBlank()) return report_;

    if (HasProofs()) {
      report_.rows = input_.rows->size();
      for (const table::FilePtr& file : input_.snapshot->files())
        report_.rows -= file->DeletedRows();
    } else {
      report_.rows = Rows().Count();
    }
    if (const auto columns = Columns(options_.key); has_key)
      columns ? ProveKey(*columns) : ScanKey();
    if (!report_.references.empty()) {
      RowSet orphans(input_.rows->size());
      for (ReferenceReport& item : report_.references) orphans.AddAll(CheckReference(item).members);
      report_.orphan_rows = orphans.Count();
    }
    if (history_ && history_->scd == 2) CheckHistory();
    report_.holds = report_.duplicate_keys == 0 && report_.overlapping_keys == 0 &&
                    report_.orphan_rows == 0 && (report_.allow_null || report_.null_key_rows == 0);
    return report_;
  }

 private:
  void AdoptDeclarations() {
    report_.version = input_.snapshot->version().number();
    const bool is_plain = NamesNoKey(options_);
    const auto declared = index::ReadDeclarations(*input_.snapshot->definition(), !is_plain);
    if (!is_plain) return;
    history_ = ReadCdcDeclaration(*input_.snapshot->definition());
    options_.references = declared.references;
    if (!declared.key) return;
    options_.key = declared.key->columns;
    options_.allow_null |= declared.key->allow_null;
  }

  bool HasProofs() const { return input_.snapshot && !input_.untyped && options_.where.empty(); }

  // The table's spelling of `names`, or nothing if a proof cannot cover them.
  std::optional<std::vector<std::string>> Columns(const std::vector<std::string>& names) const {
    if (!HasProofs() || names.empty()) return std::nullopt;
    return index::AsColumns(*input_.snapshot->definition(), names);
  }

  index::ProveOptions Proving() const {
    return {options_.full, may_store_ && !options_.source.version, options_.examples};
  }

  // The rows to check, for a check that has to read them all.
  const RowSet& Rows() {
    if (!rows_) {
      if (input_.snapshot && !input_.untyped) input_ = io::OpenInput(context_, input_.snapshot);
      rows_ = SelectRows(context_, input_, options_.where);
      report_.rows_scanned += input_.rows->size();
    }
    return *rows_;
  }

  void Record(const keys::Projection& key, const index::KeyFindings& found) {
    report_.key = key.names();
    report_.null_key_rows = found.null_key_rows;
    report_.duplicate_keys = found.repeated_keys;
    report_.surplus_rows = found.surplus_rows;
    report_.distinct_keys = report_.rows - report_.null_key_rows - report_.surplus_rows;
    report_.examples = MakeExamples(key, found.worst);
    const auto shown = std::min<std::size_t>(options_.examples, report_.null_key_rows);
    for (RowId row = -1; report_.null_examples.size() < shown;) {
      row = found.null_keys.Next(row + 1);
      report_.null_examples.push_back(PlaceOf(*input_.rows, row));
    }
  }

  void ScanKey() {
    if (options_.exact && input_.snapshot) {
      sql::RefuseCollatedRows(*input_.snapshot->definition()->schema());
    }
    const RowSet& rows = Rows();
    const keys::DedupSpec spec{.key = options_.exact
                                          ? keys::AllColumns(*input_.rows, types::View::kWritten)
                                          : keys::Terms(options_.key, types::View::kWritten),
                               .whole_row = options_.exact,
                               .group_nulls = options_.exact,
                               .examples = options_.examples,
                               .only_counts = true};
    keys::Duplicates duplicates = keys::FindDuplicates(context_, *input_.rows, rows, spec);
    Record({context_, *input_.rows, spec.key},
           {duplicates.repeated_keys, duplicates.surplus_rows, std::move(duplicates.worst),
            options_.exact ? 0 : duplicates.null_keys.Count(), std::move(duplicates.null_keys)});
  }

  void ProveKey(const std::vector<std::string>& columns) {
    index::KeyIndex index(context_, input_.snapshot, columns);
    const index::ProveOptions proving = Proving();
    const index::KeyFindings found = index::ProveKey(context_, index, proving);
    // --full leaves the index alone, so that it costs one reading of the keys and no more.
    // A large table gets one only for a key that it declares, or that is checked again after a
    // change.
    constexpr std::int64_t kSmallTableRows = 1'000'000;
    const bool is_wanted = index.is_declared() || index.live_rows() <= kSmallTableRows ||
                           (found.had_proof && index.rows_scanned() > 0);
    if (is_wanted && proving.remember && !options_.full && found.repeated_keys == 0) index.Update();
    report_.rows_scanned += index.rows_scanned();
    Record({context_, *input_.rows, keys::Terms(columns)}, found);
  }

  // Removing versions cannot make others overlap, so a proof covers subsets here too.
  void CheckHistory() {
    const table::Definition& table = *input_.snapshot->definition();
    report_.history_key = history_->key;
    std::vector<std::string> columns = TableKey(*history_);
    columns.emplace_back(index::kEndColumn);
    const index::IndexCacheDir cache_dir(context_, table,
                                         "history " + index::DescribeColumns(table, columns));
    const auto proof = HasProofs() ? index::LoadProof(cache_dir, *input_.snapshot) : std::nullopt;
    if (proof && !options_.full && index::RowsBeyond(input_.table(), proof->files).Count() == 0) {
      if (proof->needs_new_stamps && Proving().remember)
        index::SaveProof(cache_dir, *input_.snapshot);
      return;
    }
    const RowSet& rows = Rows();
    const Overlaps overlaps =
        FindOverlaps(context_, *history_, *input_.rows, rows, options_.examples);
    report_.overlapping_keys = overlaps.keys;
    report_.overlap_examples =
        MakeExamples({context_, *input_.rows, keys::Terms(history_->key)}, overlaps.worst);
    if (overlaps.keys == 0 && HasProofs() && Proving().remember)
      index::SaveProof(cache_dir, *input_.snapshot);
  }

  keys::Orphans CheckReference(ReferenceReport& item) {
    const Reference& reference = item.reference;
    const auto text = format::OptionsForParent(options_.source.text, reference.parent_columns);
    Parent parent(context_, input_, reference,
                  OpenParent(context_, reference, input_.snapshot, text));
    keys::Orphans orphans;
    const auto columns = Columns(parent.child_columns());
    if (columns && parent.key_index() != nullptr) {
      orphans = index::ProveReference(context_, *input_.snapshot, *columns, parent.child_key(),
                                      *parent.key_index(), Proving());
    } else {
      orphans = parent.FindOrphans(Rows(), options_.examples);
    }
    item.orphan_rows = orphans.rows;
    item.orphan_keys = orphans.keys;
    item.examples = parent.MakeExamples(orphans);
    report_.rows_scanned += parent.rows_scanned();
    return orphans;
  }

  const Context& context_;
  CheckOptions options_;
  io::Input input_;
  bool may_store_;
  std::optional<CdcDeclaration> history_;
  std::optional<RowSet> rows_;
  CheckReport report_;
};

}  // namespace

bool NamesNoKey(const CheckOptions& options) {
  return !options.exact && options.key.empty() && options.references.empty();
}

CheckReport CheckAndProve(const Context& context, const CheckOptions& options,
                          const io::Input& input) {
  return Checker(context, options, input).Run();
}

CheckReport CheckInput(const Context& context, const CheckOptions& options,
                       const io::Input& input) {
  return Checker(context, options, input, false).Run();
}

CheckReport CheckTable(const Context& context, const CheckOptions& options,
                       const table::SnapshotPtr& snapshot) {
  return Checker(context, options, io::OpenInput(context, snapshot, table::Parts::kFiles)).Run();
}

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
  rules.validate = [&context](const table::SnapshotPtr& proposed) {
    RequireNoCdc(*proposed->definition(), "writing rows to it");
    if (index::ReadDeclarations(*proposed->definition()).empty()) return false;
    const CheckReport found = CheckTable(context, {}, proposed);
    if (found.holds) return true;
    throw Error(
        ErrorKind::kViolation,
        Str("{} would break what it declares: {}", proposed->path(), DescribeFailure(found)),
        Msg("fix the rows, or update the table with `lakekey merge`"));
  };
  return io::OpenSink(context, output, std::move(rules));
}

}  // namespace lakekey::apply
