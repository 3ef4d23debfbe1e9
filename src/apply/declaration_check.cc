#include "apply/declaration_check.h"

#include <algorithm>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "apply/check.h"
#include "apply/history.h"
#include "apply/maintenance.h"
#include "apply/unique_keys.h"
#include "base/error.h"
#include "index/declarations.h"
#include "index/proof.h"

namespace lakekey::apply {
namespace {

// The size of the files of `a` that `b` does not have, with whatever deletions.
std::int64_t BytesOnlyIn(const table::Snapshot& a, const table::Snapshot& b) {
  std::unordered_set<std::string_view> paths;
  for (const table::FilePtr& file : b.files()) paths.insert(file->path);
  std::int64_t bytes = 0;
  for (const table::FilePtr& file : a.files()) bytes += paths.contains(file->path) ? 0 : file->size;
  return bytes;
}

bool OnlyRemovesRows(const Context& context, const table::Snapshot& base,
                     const table::Snapshot& proposed) {
  if (BytesOnlyIn(proposed, base) > 0 || !base.definition()->Equals(*proposed.definition()))
    return false;
  const table::TableSource rows(context, proposed.definition(), proposed.files(),
                                table::Parts::kFiles);
  return index::RowsBeyond(rows, base.files()).Count() == 0;
}

// Whether two of an example's rows are where `base` has them too.
bool IsStoredClash(const KeyExample& example, const table::Snapshot& base) {
  const auto is_stored = [&](const Place& place) {
    return std::ranges::any_of(base.files(), [&](const table::FilePtr& file) {
      return file->Locate(base.path()) == place.file;
    });
  };
  return std::ranges::count_if(example.places, is_stored) > 1;
}

}  // namespace

CheckOptions FurtherKeys(const table::Definition& table) {
  const index::Declarations declared = index::ReadDeclarations(table);
  return {.unique_keys = declared.unique_keys, .history = declared.history};
}

CheckOptions AllDeclared(const table::Definition& table) {
  const index::Declarations declared = index::ReadDeclarations(table);
  const DeclaredKey key = declared.any_key().value_or(DeclaredKey());
  return {.key = key.columns,
          .references = declared.references,
          .allow_null = key.allow_null,
          .unique_keys = declared.unique_keys,
          .history = declared.history};
}

DeclarationCheck::DeclarationCheck(const Context& context, CheckOptions wanted)
    : context_(context), wanted_(std::move(wanted)) {}

bool DeclarationCheck::empty() const { return NamesNoKey(wanted_); }

CheckReport DeclarationCheck::Prove(const table::SnapshotPtr& base,
                                    const table::SnapshotPtr& proposed) {
  base_ = base;
  proven_ = nullptr;
  const bool keeps_keys = empty() || (base && OnlyRemovesRows(context_, *base, *proposed));
  CheckOptions others = keeps_keys ? CheckOptions{.references = wanted_.references} : wanted_;
  // A proof of rows that are never committed would cost the next writer a full check.
  const std::vector<UniqueKey> unique_keys = std::exchange(others.unique_keys, {});
  const std::optional<HistoryKey> history = std::exchange(others.history, {});
  CheckReport report = NamesNoKey(others) ? CheckReport() : CheckTable(context_, others, proposed);
  for (const UniqueKey& key : unique_keys) AddUniqueKey(context_, proposed, key, {}, report);
  history_error_.reset();
  try {
    if (history && report.holds) RequireHistory(context_, *history, base, proposed);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kViolation) throw;
    history_error_ = error;
    report.holds = false;
    report.history = history;
    report.history_fault = error.what();
  }
  if (report.holds && !keeps_keys) proven_ = proposed;
  return report;
}

void DeclarationCheck::Require(const table::SnapshotPtr& base, const table::SnapshotPtr& proposed,
                               const std::function<Message(const CheckReport&)>& hint,
                               const std::string& name) {
  const CheckReport found = Prove(base, proposed);
  if (found.holds) return;
  if (history_error_) throw Error(*history_error_);
  const std::string& table = name.empty() ? proposed->path() : name;
  const UniqueKeyReport* broken = BrokenUniqueKey(found);
  if (broken != nullptr && base && base->definition()->Equals(*proposed->definition()) &&
      IsStoredClash(broken->examples.front(), *base)) {
    throw Error(ErrorKind::kViolation,
                Str("{} already breaks what it declares: {}", table, DescribeFailure(found)),
                RepairHintFor(*base->definition(), broken->key));
  }
  throw Error(ErrorKind::kViolation,
              Str("{} would break what it declares: {}", table, DescribeFailure(found)),
              broken != nullptr
                  ? "give those rows other values, or free the values in the same batch"
              : hint ? hint(found)
                     : "fix those rows, or leave them out");
}

void DeclarationCheck::Require(const table::SnapshotPtr& base, table::Transaction& transaction,
                               const std::function<Message(const CheckReport&)>& hint) {
  if (empty()) return;
  transaction.Stage();
  Require(base, transaction.Preview(), hint);
}

bool DeclarationCheck::HoldsAfter(const table::SnapshotPtr& latest,
                                  const table::Transaction& transaction) {
  return empty() || Prove(latest, transaction.Preview(latest)).holds;
}

std::int64_t DeclarationCheck::Record(const table::SnapshotPtr& made) const {
  if (!proven_ || (made != proven_ && made->Parent() != table::VersionOf(base_))) return 0;
  return MaintainFurtherKeys(context_, made, wanted_, base_ ? BytesOnlyIn(*base_, *made) : 0);
}

}  // namespace lakekey::apply
