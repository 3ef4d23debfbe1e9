#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The rules for guessing the key of a table that declares none. Names choose what to count, and the
// counts decide. A `table` is the last part of a table's name.
namespace lakekey::index {

using WordList = std::initializer_list<std::string_view>;

/// "orderId" and "ORDER ID" both give "order" and "id".
std::vector<std::string> WordsOf(std::string_view name);
/// The words of a table's name, without those for its layer or file format.
std::vector<std::string> TableWords(std::string_view table);
/// Whether a name holds one of the texts, once its words are run together in lower case.
bool Mentions(std::string_view name, WordList parts);

/// Whether a column is named as identifiers are, such as "id", "orderId" or "l_partkey".
bool LooksLikeIdentifier(std::string_view name);

/// The entity that a column identifies: "customerid" for customer_id and for customers.id, and
/// "partkey" for l_partkey. Empty if the column is not named as an identifier.
std::string EntityOf(std::string_view table, std::string_view column);
/// The table's name in the singular, without words such as "dim" and "raw".
std::string NounOf(std::string_view table);
/// Columns that would be joined share a label, such as "customerid".
std::string LabelOf(std::string_view table, std::string_view column);
/// "customer" for customer_id, and nothing for a column that is not named as an identifier.
std::string StemOf(std::string_view table, std::string_view column);

enum class NameMatch : std::uint8_t {
  kNone,
  kLikely,   ///< As c_custkey in customer, or order_id in sales_orders, unless orders is a table.
  kCertain,  ///< As id or order_id in orders.
};

/// Whether the column is named as the table's own identifier.
NameMatch MatchName(std::string_view table, std::string_view column);
/// Whether the column numbers the lines of one entity, as line_number does.
bool IsLineColumn(const std::string& name);
/// Whether the column tells an entity's versions apart, as valid_from or snapshot_date does.
bool IsHistoryColumn(const std::string& name);

// The uniqueness that a guessed key must reach, by how strongly its name suggests a key.
inline constexpr double kMinUniquenessIfCertain = 0.25;
inline constexpr double kMinUniquenessIfLikely = 0.8;
inline constexpr double kMinUniquenessOtherwise = 0.99;
/// A unique column's estimated distinct count is at least this share of the rows.
inline constexpr double kMinDistinctRatio = 0.9;
/// The same share for a table that may have been loaded several times over.
inline constexpr double kMinDistinctRatioWithCopies = 0.15;

struct KeyCounts {
  std::int64_t distinct_keys = 0;
  std::int64_t conflicting_rows = 0;  ///< Beyond one a key, and not counting identical copies.
  std::int64_t null_key_rows = 0;

  /// The share of the distinct rows that the key tells apart.
  double Uniqueness() const;
};

/// A column that is named after its table, and what can be found out about the table.
struct OwnIdentifier {
  std::string column;
  bool is_certain = false;
  double distinct_ratio = 0;        ///< Its distinct values, as a share of the rows.
  std::vector<std::string> others;  ///< The table's columns that could be in a key.
  std::function<KeyCounts(const std::vector<std::string>&)> count;
};

/// The key that such a column gives if it is not unique: the column, followed by a line or history
/// column if it repeats on purpose. Empty if it repeats too often to be meant as a key.
std::vector<std::string> GuessKey(const OwnIdentifier& own);

}  // namespace lakekey::index
