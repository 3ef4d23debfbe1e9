#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "lakekey/check.h"
#include "lakekey/error.h"
#include "table/transaction.h"

namespace lakekey::apply {

/// The check of all that a table declares of its own rows.
CheckOptions AllDeclared(const table::Definition& table);
/// Only the declarations that a writer by key does not keep by itself: the further unique keys, and
/// the history key.
CheckOptions FurtherKeys(const table::Definition& table);

/// How every writer keeps a table's declarations: it proves them for the version that its commit
/// would make, so only the state after the whole batch counts. The cost follows the rows that the
/// last proofs lack. It borrows the context.
class DeclarationCheck {
 public:
  /// `wanted` is AllDeclared, less what the writer has seen to itself.
  DeclarationCheck(const Context& context, CheckOptions wanted);

  /// Whether there is nothing to prove.
  bool empty() const;
  /// `proposed` follows `base`, and may be any engine's. If it only removes rows, it breaks no key.
  /// With a null `base`, all of its rows count as new.
  CheckReport Prove(const table::SnapshotPtr& base, const table::SnapshotPtr& proposed);
  /// Prove, which throws kViolation if something does not hold. `hint` says how the caller's rows
  /// could keep the table's key and its references. `name` is by default the table's path.
  void Require(const table::SnapshotPtr& base, const table::SnapshotPtr& proposed,
               const std::function<Message(const CheckReport&)>& hint = {},
               const std::string& name = "");
  /// The same for a transaction on `base`, which it stages.
  void Require(const table::SnapshotPtr& base, table::Transaction& transaction,
               const std::function<Message(const CheckReport&)>& hint = {});
  /// For a conflict check: whether the transaction may also follow the rivals that led to `latest`.
  bool HoldsAfter(const table::SnapshotPtr& latest, const table::Transaction& transaction);

  /// Stores the proofs and brings the indexes up to `made`, which is the version that was proven
  /// last, or its commit. A failure only warns. Returns the bytes written.
  std::int64_t Record(const table::SnapshotPtr& made) const;

 private:
  const Context& context_;
  CheckOptions wanted_;
  table::SnapshotPtr base_;
  table::SnapshotPtr proven_;  // Null unless the keys were proven last time.
  std::optional<Error> history_error_;
};

}  // namespace lakekey::apply
