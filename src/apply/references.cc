#include "apply/references.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <set>

#include "apply/examples.h"
#include "base/error.h"
#include "base/text.h"
#include "index/declarations.h"
#include "index/prove.h"
#include "keys/ranking.h"
#include "storage/storage.h"
#include "types/convert.h"
#include "types/type_facts.h"
#include "types/type_names.h"

namespace lakekey {
namespace {

// The first `wanted` from `begin` on that is in no quoted name, or `end`.
template <typename Iterator>
Iterator FindUnquoted(Iterator begin, Iterator end, char wanted) {
  bool is_quoted = false;
  for (; begin != end && (is_quoted || *begin != wanted); ++begin) is_quoted ^= *begin == '"';
  return begin;
}

// Where the parenthesis opens that closes the text. An expression within may have its own.
std::size_t StartOfLastList(std::string_view text) {
  if (!text.ends_with(')')) return std::string_view::npos;
  bool is_quoted = false;
  int depth = 0;
  for (std::size_t at = text.size(); at-- > 0;) {
    is_quoted ^= text[at] == '"';
    if (is_quoted) continue;
    if (text[at] == ')') ++depth;
    if (text[at] == '(' && --depth == 0) return at;
  }
  return std::string_view::npos;
}

}  // namespace

Reference ParseReference(const std::string& text) {
  const std::size_t equals = FindUnquoted(text.begin(), text.end(), '=') - text.begin();
  Reference reference;
  if (equals < text.size()) {
    reference.columns = SplitList(text.substr(0, equals));
    std::string_view parent = Trim(std::string_view(text).substr(equals + 1));
    if (const std::size_t open = StartOfLastList(parent); open != std::string_view::npos) {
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
namespace {

// A number in text that the other side's type cannot hold is an orphan, not an error.
TypePtr WidestInteger(const TypePtr& type) {
  return arrow::is_integer(type->id()) ? types::CommonType(type, arrow::int64()) : type;
}

}  // namespace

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

io::Input OpenParent(const Context& context, const Reference& reference,
                     const table::SnapshotPtr& child, const TextOptions& text) {
  if (child && IsOwnParent(reference, *child))
    return io::OpenInput(context, child, table::Parts::kFiles);
  return io::OpenInput(context, {.path = reference.parent, .text = text},
                       {.parts = table::Parts::kFiles});
}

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
  terms_ = PairKeys(context_, child_, parent_, reference_);
  if (parent_.snapshot) UseIndex();
  if (!child_key_) child_key_.emplace(context_, *child_.rows, terms_.child);
}

void Parent::UseIndex() {
  const auto columns = index::AsColumns(*parent_.snapshot->definition(), reference_.parent_columns);
  if (!columns || std::set(columns->begin(), columns->end()).size() < columns->size() ||
      std::ranges::any_of(terms_.parent,
                          [](const keys::Term& term) { return term.type != nullptr; })) {
    return;
  }
  index_ = std::make_unique<index::KeyIndex>(context_, parent_.snapshot, *columns);
  std::vector<keys::Term> terms;
  for (const std::string& column : index_->columns()) {
    terms.push_back(terms_.child[std::ranges::find(*columns, column) - columns->begin()]);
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
  return keys::FindOrphans(context_, {context_, *child_.rows, terms_.child}, rows,
                           {context_, *parent_.rows, terms_.parent}, parent_rows, examples);
}

std::vector<KeyExample> Parent::MakeExamples(const keys::Orphans& orphans) const {
  return apply::MakeExamples({context_, *child_.rows, terms_.child}, orphans.worst);
}

std::int64_t Parent::rows_scanned() const {
  return rows_scanned_ + (index_ ? index_->rows_scanned() : 0);
}

KeyPair PairKeys(const Context& context, const io::Input& child, const io::Input& parent,
                 const Reference& reference) {
  KeyPair pair;
  pair.child = keys::Terms(reference.columns, types::View::kWritten);
  pair.parent = keys::Terms(reference.parent_columns, types::View::kWritten);
  const SchemaPtr ours = keys::Projection(context, *child.rows, pair.child).schema();
  const SchemaPtr theirs = keys::Projection(context, *parent.rows, pair.parent).schema();
  keys::RequireComparable(ours->fields(), "a key");
  keys::RequireComparable(theirs->fields(), "a key");
  for (int i = 0; i < ours->num_fields(); ++i) {
    const TypePtr& a = ours->field(i)->type();
    const TypePtr& b = theirs->field(i)->type();
    if (a->Equals(b)) continue;
    TypePtr type;
    if (format::IsText(child.format) && a->id() == arrow::Type::STRING) {
      type = WidestInteger(b);
    } else if (format::IsText(parent.format) && b->id() == arrow::Type::STRING) {
      type = WidestInteger(a);
    } else {
      type = types::CommonType(a, b);
    }
    if (!type) {
      throw Error(ErrorKind::kUsage,
                  Str("cannot compare {} ({}) with {} ({}) of {}", ours->field(i)->name(),
                      a->ToString(), theirs->field(i)->name(), b->ToString(), reference.parent),
                  // A declared reference has only columns on the child's side.
                  child.snapshot
                      ? Str("cast the parent's side, as in '{}={}({}::{})'", ours->field(i)->name(),
                            reference.parent, theirs->field(i)->name(), types::SqlTypeName(*a))
                      : Str("cast one side, as in '{}::VARCHAR=...'", ours->field(i)->name()));
    }
    // Nothing is stored, so text is compared by its value however it is spelled.
    const auto view = types::IsNumber(*type) ? types::View::kOrdered : types::View::kWritten;
    pair.child[i] = {pair.child[i].text, view, type};
    if (!type->Equals(b)) pair.parent[i] = {pair.parent[i].text, view, type};
  }
  return pair;
}

}  // namespace apply
}  // namespace lakekey
