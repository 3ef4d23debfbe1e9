#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "lakekey/options.h"

namespace lakekey {

struct CatOptions {
  Source source;
  Output output = {.path = "-"};
  std::string where;
  /// Read a table's change feed instead of its rows, from this version to `source.version`.
  /// Both ends are included.
  std::optional<std::int64_t> changes_since;
  Resources resources;

  void Define(auto& set) {
    source.DefineArgument(set);
    DefineWhere(set, where);
    set.Count("--changes-since", "A table's change feed, from this version on", changes_since);
    output.Define(set);
    source.Define(set);
  }
};

struct CatReport {
  std::int64_t rows = 0;
  std::int64_t bytes_written = 0;
  std::optional<std::int64_t> version;  ///< Of the table written.
};

/// Copies rows, in order, into another place or format.
CatReport Cat(const CatOptions& options);

std::string ToJson(const CatReport& report);

}  // namespace lakekey
