#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "base/text.h"
#include "lakekey/options.h"

namespace lakekey::format {

/// How a reference's parent is read: with the child's spellings, but in a layout of its own. It has
/// no header if the child has none and `columns` names the parent's by position.
inline TextOptions OptionsForParent(const TextOptions& child,
                                    std::span<const std::string> columns) {
  const auto is_position = [](const std::string& name) {
    return Lower(name).find("column_") != std::string::npos;
  };
  return {.encoding = child.encoding,
          .nulls = child.nulls,
          .no_header = child.no_header && std::ranges::all_of(columns, is_position),
          .quote = child.quote,
          .escape = child.escape,
          .comment = child.comment,
          .total_row = child.total_row};
}

}  // namespace lakekey::format
