#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakekey/error.h"

// The members of a report are the fields of its JSON, and the attributes of its Python class.
namespace lakekey {

/// One value from the data.
struct Cell {
  std::optional<std::string> text;  ///< Nothing for NULL.
  std::string json;                 ///< Decimals are strings.
};

/// Where a row is.
struct Place {
  std::string file;
  std::int64_t row = 0;   ///< From 1, within the file.
  std::int64_t line = 0;  ///< From 1 in a text file, else 0.
};

/// A key that breaks a rule, and the first few of its rows.
struct KeyExample {
  std::vector<Cell> key;
  std::int64_t rows = 0;
  std::vector<Place> places;
};

/// The rows that a command deleted from, or moved in, a table that refers to its own.
struct ChildReport {
  std::string table;
  std::int64_t rows = 0;
  std::optional<std::int64_t> version;  ///< The one made. Nothing in a dry run.
};

/// The value for people: NULL by that name, and long text cut short.
std::string Describe(const Cell& cell);
/// "a.csv line 2, line 5, b.parquet row 9".
std::string Describe(const std::vector<Place>& places);

/// `{"error": {"kind": ..., "message": ..., "hint": ...}}`
std::string ToJson(const Error& error);

}  // namespace lakekey
