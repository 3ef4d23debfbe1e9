#include "apply/key_pair.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "base/error.h"
#include "io/file_names.h"
#include "keys/ranking.h"
#include "types/convert.h"
#include "types/type_facts.h"

namespace lakekey::apply {
namespace {

// A number in text that the other side's type cannot hold is an orphan, not an error.
TypePtr Roomy(const TypePtr& type) {
  return arrow::is_integer(type->id()) ? types::CommonType(type, arrow::int64()) : type;
}

}  // namespace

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
      type = Roomy(b);
    } else if (format::IsText(parent.format) && b->id() == arrow::Type::STRING) {
      type = Roomy(a);
    } else {
      type = types::CommonType(a, b);
    }
    if (!type) {
      throw Error(ErrorKind::kUsage,
                  Str("cannot compare {} ({}) with {} ({}) of {}", ours->field(i)->name(),
                      a->ToString(), theirs->field(i)->name(), b->ToString(), reference.parent),
                  Str("cast one side, as in '{}::VARCHAR=...'", ours->field(i)->name()));
    }
    // Nothing is stored, so text is compared by its value however it is spelled.
    const auto view = types::IsNumber(*type) ? types::View::kOrdered : types::View::kWritten;
    pair.child[i] = {pair.child[i].text, view, type};
    if (!type->Equals(b)) pair.parent[i] = {pair.parent[i].text, view, type};
  }
  return pair;
}

}  // namespace lakekey::apply
