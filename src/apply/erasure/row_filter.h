#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "table/definition.h"
#include "table/key_texts.h"

namespace lakekey::apply {

/// Says which rows are to be erased, in whichever file they turn up. Threads may share it.
class RowFilter {
 public:
  virtual ~RowFilter() = default;

  /// What Match reads. Its batches have those of them that the table has.
  virtual std::vector<std::string> columns() const = 0;
  /// An old file that lacks one of these cannot be searched.
  virtual std::vector<std::string> required_columns() const { return columns(); }
  /// The keys of the rows, for a search of statistics and of bytes.
  virtual std::span<const table::KeySet> keys() const = 0;

  /// Ascending positions.
  virtual std::vector<std::int32_t> Match(const BatchPtr& batch) const = 0;
  /// Whether the dictionary of a column has a key, which none of its rows need have.
  virtual bool IsInDictionary(const BatchPtr& /*batch*/) const { return false; }
};

/// The rows that have any of some keys.
class KeyFilter final : public RowFilter {
 public:
  /// The first keys to be added give the required columns.
  void Add(const Context& context, const table::DefinitionPtr& table, table::KeySet keys);

  std::vector<std::string> columns() const override { return columns_; }
  std::vector<std::string> required_columns() const override { return required_; }
  std::span<const table::KeySet> keys() const override { return keys_; }
  std::vector<std::int32_t> Match(const BatchPtr& batch) const override;
  bool IsInDictionary(const BatchPtr& batch) const override;

 private:
  std::vector<table::KeySet> keys_;
  std::vector<std::string> columns_;
  std::vector<std::string> required_;
};

/// The columns that some names and expressions use.
std::vector<std::string> ColumnsBehind(const Context& context, const table::DefinitionPtr& table,
                                       std::span<const std::string> parts);

}  // namespace lakekey::apply
