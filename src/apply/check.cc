#include "apply/check.h"

#include <arrow/type.h>

#include <algorithm>

#include "apply/cdc_declaration.h"
#include "apply/declaration_check.h"
#include "apply/examples.h"
#include "apply/history.h"
#include "apply/intervals.h"
#include "apply/reference_guard.h"
#include "apply/references.h"
#include "apply/rows.h"
#include "apply/unique_keys.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "format/text/options.h"
#include "index/declarations.h"
#include "index/key_parts.h"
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
    if (NamesNoKey(options_)) {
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
    for (const UniqueKey& key : options_.unique_keys) CheckUniqueKey(key);
    if (!report_.references.empty()) {
      RowSet orphans(input_.rows->size());
      for (ReferenceReport& item : report_.references) orphans.AddAll(CheckReference(item).members);
      report_.orphan_rows = orphans.Count();
    }
    if (options_.history) CheckVersions(*options_.history);
    report_.holds &= report_.duplicate_keys == 0 && report_.overlapping_keys == 0 &&
                     report_.orphan_rows == 0 && (report_.allow_null || report_.null_key_rows == 0);
    return report_;
  }

 private:
  void AdoptDeclarations() {
    report_.version = input_.snapshot->version().number();
    const bool is_plain = NamesNoKey(options_);
    const auto declared = index::ReadDeclarations(*input_.snapshot->definition(), !is_plain);
    if (declared.computed_key) computed_key_ = declared.computed_key->columns;
    if (!is_plain) return;
    const auto cdc = ReadCdcDeclaration(*input_.snapshot->definition());
    options_.history = cdc && cdc->scd == 2 ? HistoryKeyOf(*cdc) : declared.history;
    options_.references = declared.references;
    options_.unique_keys = declared.unique_keys;
    if (!declared.any_key()) return;
    options_.key = declared.any_key()->columns;
    options_.allow_null |= declared.any_key()->allow_null;
  }

  bool HasProofs() const { return input_.snapshot && !input_.untyped && options_.where.empty(); }

  // The table's spelling of `names`, or nothing if a proof cannot cover them.
  std::optional<std::vector<std::string>> Columns(const std::vector<std::string>& names) const {
    if (!HasProofs() || names.empty()) return std::nullopt;
    if (index::AreSameParts(names, computed_key_)) return computed_key_;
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

  void CheckVersions(const HistoryKey& key) {
    const RowSet* rows = HasProofs() ? nullptr : &Rows();
    const HistoryReport found =
        rows == nullptr ? ProveHistory(context_, input_.snapshot, key, Proving())
                        : CheckHistory(context_, key, *input_.rows, *rows, options_.examples);
    report_.holds &= found.holds();
    report_.history = key;
    report_.history_key = key.columns;
    report_.overlapping_keys = found.broken_keys;
    report_.overlap_examples = found.examples;
    report_.history_fault = found.fault;
    report_.history_hint = context_.Spell(found.hint);
    if (rows == nullptr) report_.rows_scanned += found.rows_scanned;
  }

  void CheckUniqueKey(const UniqueKey& key) {
    if (!HasProofs()) {
      const RowSet& rows = Rows();
      return AddUniqueKey(context_, *input_.rows, rows, key, options_.examples, report_);
    }
    // A caller of the library may give a key that is not declared, and so not known to be stable.
    const table::DefinitionPtr& table = input_.snapshot->definition();
    const bool is_declared = Contains(index::ReadDeclarations(*table, true).unique_keys, key);
    AddUniqueKey(context_, input_.snapshot,
                 is_declared ? key : index::RequireParts(context_, table, key), Proving(), report_);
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
  std::vector<std::string> computed_key_;  // The declared key, if it has expressions.
  std::optional<RowSet> rows_;
  CheckReport report_;
};

}  // namespace

bool NamesNoKey(const CheckOptions& options) {
  return !options.exact && options.key.empty() && options.references.empty() &&
         options.unique_keys.empty() && !options.history;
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
  if (const UniqueKeyReport* item = BrokenUniqueKey(report)) {
    return Str("the {} has {}, with {}:{}", index::DescribeUniqueKey(item->key),
               Counted(item->duplicate_keys, "repeated value"),
               Counted(item->surplus_rows, "surplus row"),
               DescribeExamples(item->key.columns, item->examples));
  }
  if (!report.history_fault.empty())
    return DescribeHistoryFailure(report.history.value(), report.history_fault,
                                  report.overlap_examples);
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
  const auto base = std::make_shared<table::SnapshotPtr>();
  rules.begin = [base, begin = rules.begin](const table::SnapshotPtr& table,
                                            table::Transaction& transaction) {
    *base = table;
    if (begin) begin(table, transaction);
  };
  rules.validate = [&context, base,
                    overwrites = output.overwrite](const table::SnapshotPtr& proposed) {
    RequireNoCdc(*proposed->definition(), "writing rows to it");
    if (overwrites && *base) {
      RequireChildrenKeepParents(context, *base, proposed,
                                 Msg("delete or update those rows first, or take their table off "
                                     "the list with `lakekey key drop --child`"));
    }
    DeclarationCheck check(context, AllDeclared(*proposed->definition()));
    if (check.empty()) return false;
    check.Require(*base, proposed, [](const CheckReport& /*found*/) {
      return Msg("fix the rows, or update the table with `lakekey merge`");
    });
    // These writers delete no row of a file, so the proofs serve even if the commit fails.
    check.Record(proposed);
    return true;
  };
  return io::OpenSink(context, output, std::move(rules));
}

}  // namespace lakekey::apply
