#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "commands/diff/tolerance.h"
#include "io/input.h"
#include "keys/projection.h"
#include "lakekey/diff.h"

// Pairs the columns of the two sides, and chooses the types in which they are compared.
namespace lakekey::diff {

inline constexpr std::size_t kBefore = 0;
inline constexpr std::size_t kAfter = 1;
inline constexpr std::array kSides = {kBefore, kAfter};

template <typename T>
using Both = std::array<T, 2>;

/// A part of the key, or a column that is compared.
struct ColumnPair {
  std::string name;
  /// How each side is read. A's has no text if the column was added.
  Both<keys::Term> terms;
  /// Values are converted to this. One that it cannot hold equals none that it can.
  TypePtr type;
  Both<bool> is_written = {};  ///< The side gives the text of a text file.
  Both<bool> is_json = {};     ///< Its text is JSON, so a string is in quotes.
  std::optional<Tolerance> tolerance;
};

struct Columns {
  std::vector<ColumnPair> pairs;  ///< The key's parts come first, and are read in their `type`.
  std::size_t key_size = 0;
  std::vector<std::string> names_before;  ///< For each of B's columns, A's name or "".
  /// Whether a data file that both versions of a table have gives both the same values.
  bool reads_files_alike = false;

  std::vector<keys::Term> KeyTerms(std::size_t side) const;
  /// Those of all pairs, without the columns that the side lacks.
  std::vector<keys::Term> AllTerms(std::size_t side) const;
};

/// Also gives the report its key, and the columns that were added, dropped, renamed or retyped.
Columns PairColumns(const Context& context, const Both<io::Input>& inputs, bool are_versions,
                    const DiffOptions& options, DiffReport& report);

}  // namespace lakekey::diff
