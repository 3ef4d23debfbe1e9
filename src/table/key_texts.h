// Keys as text, which stays the same when a column's type is widened and compares across tables.
// Hashes of these texts are stored, so the spelling must not change. docs/formats.md has it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakekey/keys.h"
#include "types/arrow_fwd.h"
#include "types/row_source.h"

namespace lakekey::table {

/// Some values of one key.
struct KeySet {
  std::vector<std::string> parts;  ///< Columns, or SQL expressions.
  std::set<std::string, std::less<>> texts;
};

/// Visits each row's text. A key that is wholly NULL has none.
void ForEachKeyText(std::span<const ArrayPtr> parts,
                    const std::function<void(std::int32_t row, std::string_view text)>& visit);
std::string JoinKeyText(const KeyTuple& parts);
KeyTuple SplitKeyText(std::string_view text);
bool HasNullPart(std::string_view text);

/// The values in another type, so that they are spelled as a column of that type spells them. One
/// that the type cannot hold becomes NULL.
ArrayPtr AsKeyOfType(const ArrayPtr& values, const TypePtr& type);

/// The parts, with NULL wherever an expression fails. Such a row has no key: it may be outside the
/// key's filter, or bound for a quarantine. They are slower, so callers try the plain ones first.
std::vector<std::string> WithNullOnFailure(std::span<const std::string> parts,
                                           const std::vector<std::string>& columns);

/// A batch as a source for expressions, without its dictionaries.
std::unique_ptr<types::RowSource> OpenPlainBatch(const BatchPtr& batch);
/// The values of a key's parts, unless the batch lacks a column that they need.
std::optional<std::vector<ArrayPtr>> EvaluateKey(const BatchPtr& batch,
                                                 std::span<const std::string> parts);

}  // namespace lakekey::table
