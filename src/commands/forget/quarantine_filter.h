#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "apply/erasure/row_filter.h"
#include "apply/erasure/text_search.h"
#include "commands/forget/descendants.h"

namespace lakekey::forget {

/// The rows of a quarantine that have the keys, in their own columns or in a record's text.
///
/// The key 7 of another table is another key, so a row must also be known to come from the table:
/// by the quarantine's record of its one target, or by having the columns of that table and of no
/// other. A row that may or may not is doubtful. A row of a map of losers counts as two rows.
class QuarantineFilter final : public apply::RowFilter {
 public:
  enum class Verdict : std::uint8_t { kOther, kDoubtful, kMatch };

  /// `quarantine` is null for a file. It borrows `reached`.
  QuarantineFilter(const Context& context, std::vector<std::string> columns,
                   const table::SnapshotPtr& quarantine, const std::vector<Reached>& reached,
                   const std::vector<table::SnapshotPtr>& lake);

  std::vector<std::string> columns() const override { return columns_; }
  std::vector<std::string> required_columns() const override { return {}; }
  /// None if the quarantine is known to be of other tables only.
  std::span<const table::KeySet> keys() const override { return keys_; }
  std::vector<std::int32_t> Match(const BatchPtr& batch) const override;

  std::vector<Verdict> Judge(const BatchPtr& batch) const;

 private:
  std::vector<Verdict> JudgeRows(const BatchPtr& batch) const;
  Verdict JudgeRecord(std::string_view record, const table::KeySet& keys) const;
  Verdict JudgeOrigin(const BatchPtr& batch, std::int64_t row, std::string_view record,
                      const table::Snapshot& table) const;

  std::vector<std::string> columns_;
  std::vector<std::string> row_columns_;  // Those that are not the quarantine's own.
  std::vector<table::SnapshotPtr> candidates_;
  std::size_t targets_ = 0;  // That it records.
  std::vector<table::KeySet> keys_;
  std::vector<table::SnapshotPtr> tables_of_keys_;
  std::vector<std::vector<std::string>> columns_of_keys_;
  std::unique_ptr<apply::TextSearch> texts_;
};

}  // namespace lakekey::forget
