#pragma once

// What to offer for a key that repeats. No command offered here loses a row that differs from the
// one it keeps, and none is offered for columns that are plainly no key.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lakekey/key.h"
#include "lakekey/options.h"

namespace lakekey::index {

inline constexpr const char* kStartColumn = "__START_AT";
inline constexpr const char* kEndColumn = "__END_AT";

/// Whether a table with these columns keeps history (SCD 2), and `key` does not tell its versions
/// apart. An empty key stands for whole rows.
bool IsBusinessKeyOfHistory(std::span<const std::string> columns, std::span<const std::string> key);
/// The command that prints the current rows of such a table.
Message CurrentRowsCommand(const Source& source, const std::string& where = "");

struct RepeatedKey {
  Source source;
  std::vector<std::string> columns;  ///< All those of the source.
  DeclaredKey key;                   ///< With `allow_null` if some rows have a NULL in it.
  /// Both 0 for a key that the table declares, which is taken to be meant.
  std::int64_t rows = 0;
  std::int64_t surplus_rows = 0;
  std::string where;
  Message flags;  ///< Others to keep, each after a space.
};

/// What to say in place of a dedup, if the rows are plainly not duplicates.
std::optional<Message> WhyNotDuplicates(const RepeatedKey& repeated);
/// A dedup that only shows winners beside losers.
Message PreviewCommand(const RepeatedKey& repeated);
/// `lead` and the command that repairs a Delta table, or else why there is none.
Message RepairHint(const std::string& lead, const RepeatedKey& repeated);

/// The flag that keeps the rows removed from a table, in a table beside it that lakes do not list.
Message QuarantineFlag(const std::string& table);
/// The path in that flag.
std::string QuarantineBeside(const std::string& table);

}  // namespace lakekey::index
