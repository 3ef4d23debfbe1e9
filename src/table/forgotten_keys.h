#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "table/key_texts.h"
#include "table/transaction.h"
#include "types/row_source.h"

namespace lakekey::table {

inline constexpr const char* kForgottenProperty = "lakekey.forgotten";

/// The keyed hashes of the keys that `forget` has erased from a table. Writers leave out the rows
/// that have one. Threads may share it.
class ForgottenKeys {
 public:
  static constexpr std::int64_t kMaxKeys = 100'000;

  explicit ForgottenKeys(const Definition& table);

  bool empty() const { return lists_.empty(); }
  std::int64_t size() const;

  /// Those of `rows` that have a forgotten key. A key whose columns the source lacks is skipped.
  RowSet Find(const Context& context, const types::RowSource& source, const RowSet& rows) const;
  /// The batch without such rows.
  BatchPtr RemoveFrom(const BatchPtr& batch) const;

  /// kLimit beyond kMaxKeys.
  void Add(const KeySet& keys);
  void Remove(const KeySet& keys);
  /// `rename` gets each part of a key, which may be an expression.
  void Rename(const std::function<std::string(const std::string&)>& rename);
  /// Whether both have the same hashes, whatever they call the columns.
  bool HasSameKeys(const ForgottenKeys& other) const;
  void Store(Transaction& transaction) const;

 private:
  using Hash = std::array<char, 16>;
  class Hasher;

  struct List {
    std::vector<std::string> parts;
    std::vector<Hash> hashes;  ///< Sorted.
  };

  std::vector<std::int32_t> Match(const List& list, std::span<const ArrayPtr> parts) const;
  /// The list for these parts in any order, and the sorted hashes of the keys in its order.
  std::pair<List&, std::vector<Hash>> HashesOf(const KeySet& keys);

  std::string table_;
  std::string salt_;
  std::vector<List> lists_;
};

/// Takes those that have a key which the table has forgotten out of `rows`, and counts them.
std::int64_t RemoveForgotten(const Context& context, const Definition& table,
                             const types::RowSource& source, RowSet& rows);
/// Tells the user of rows that were left out, if there are any.
void WarnOfForgotten(const Context& context, const std::string& table, std::int64_t rows);

}  // namespace lakekey::table
