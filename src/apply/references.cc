#include "apply/references.h"

#include <arrow/type.h>

#include <algorithm>
#include <set>

#include "apply/examples.h"
#include "apply/key_pair.h"
#include "base/error.h"
#include "base/text.h"
#include "index/declarations.h"
#include "index/prove.h"
#include "storage/storage.h"

namespace lakekey {

Reference ParseReference(const std::string& text) {
  const std::size_t equals = text.find('=');
  Reference reference;
  if (equals != std::string::npos) {
    reference.columns = SplitList(text.substr(0, equals));
    std::string_view parent = Trim(std::string_view(text).substr(equals + 1));
    if (const std::size_t open = parent.rfind('(');
        parent.ends_with(')') && open != std::string_view::npos) {
      reference.parent_columns = SplitList(parent.substr(open + 1, parent.size() - open - 2));
      parent = Trim(parent.substr(0, open));
    }
    reference.parent = parent;
  }
  if (reference.columns.empty() || reference.parent.empty()) {
    throw Error(ErrorKind::kUsage, Str("cannot read the reference \"{}\"", text),
                "write it as 'customer_id=customers.parquet(id)'");
  }
  return apply::Completed(std::move(reference));
}

std::string Describe(const Reference& reference) {
  return Str("{}={}({})", Join(reference.columns, ","), reference.parent,
             Join(reference.parent_columns, ","));
}

namespace apply {

Reference Completed(Reference reference) {
  if (reference.parent_columns.empty()) reference.parent_columns = reference.columns;
  if (reference.columns.empty() || reference.parent_columns.size() != reference.columns.size()) {
    throw Error(
        ErrorKind::kUsage,
        Str("the reference {} has {} on one side and {} on the other", Describe(reference),
            Counted(std::ssize(reference.columns), "column"), reference.parent_columns.size()),
        "pair each column with one of the parent's");
  }
  return reference;
}

bool IsOwnParent(const Reference& reference, const table::Snapshot& table) {
  return storage::IsSamePlace(reference.parent, table.path());
}

// A table that refers to itself is judged at one version, which may be old or yet to be committed.
Parent::Parent(const Context& context, const io::Input& child, const Reference& reference,
               const TextOptions& text)
    : Parent(context, child, reference,
             child.snapshot && IsOwnParent(reference, *child.snapshot)
                 ? io::OpenInput(context, child.snapshot, table::Parts::kFiles)
                 : io::OpenInput(context, {.path = reference.parent, .text = text},
                                 {.parts = table::Parts::kFiles})) {}

Parent::Parent(const Context& context, io::Input child, Reference reference, io::Input parent)
    : context_(context),
      child_(std::move(child)),
      reference_(std::move(reference)),
      parent_(std::move(parent)),
      is_blank_(parent_.IsBlank()),
      child_columns_(reference_.columns) {
  if (is_blank_) {
    parent_ = {child_.rows, child_.format};
    reference_.parent_columns = reference_.columns;
  }
  MatchTypes();
  if (parent_.snapshot) UseIndex();
  if (!child_key_) child_key_.emplace(context_, *child_.rows, child_terms_);
}

Parent::~Parent() = default;

void Parent::MatchTypes() {
  KeyPair pair = PairKeys(context_, child_, parent_, reference_);
  child_terms_ = std::move(pair.child);
  parent_terms_ = std::move(pair.parent);
}

void Parent::UseIndex() {
  const auto columns = index::AsColumns(*parent_.snapshot->definition(), reference_.parent_columns);
  if (!columns || std::set(columns->begin(), columns->end()).size() < columns->size() ||
      std::ranges::any_of(parent_terms_,
                          [](const keys::Term& term) { return term.type != nullptr; })) {
    return;
  }
  index_ = std::make_unique<index::KeyIndex>(context_, parent_.snapshot, *columns);
  std::vector<keys::Term> terms;
  for (const std::string& column : index_->columns()) {
    terms.push_back(child_terms_[std::ranges::find(*columns, column) - columns->begin()]);
    child_columns_[terms.size() - 1] = terms.back().text;
  }
  child_key_.emplace(context_, *child_.rows, terms);
}

keys::Orphans Parent::FindOrphans(const RowSet& rows, std::size_t examples) {
  if (index_) return index::FindOrphans(*child_key_, rows, *index_, examples);
  return FindOrphans(rows, is_blank_ ? RowSet(parent_.rows->size()) : parent_.rows->LiveRows(),
                     examples);
}

keys::Orphans Parent::FindOrphans(const RowSet& rows, const RowSet& parent_rows,
                                  std::size_t examples) {
  rows_scanned_ += parent_rows.Count();
  return keys::FindOrphans(context_, {context_, *child_.rows, child_terms_}, rows,
                           {context_, *parent_.rows, parent_terms_}, parent_rows, examples);
}

std::vector<KeyExample> Parent::MakeExamples(const keys::Orphans& orphans) const {
  return apply::MakeExamples({context_, *child_.rows, child_terms_}, orphans.worst);
}

std::int64_t Parent::rows_scanned() const {
  return rows_scanned_ + (index_ ? index_->rows_scanned() : 0);
}

}  // namespace apply
}  // namespace lakekey
