#pragma once

// The parts of the commands that hints offer. Each flag comes after a space.

#include <span>
#include <string>
#include <string_view>

#include "lakekey/options.h"

namespace lakekey::io {

/// A column's name as SQL and flags read it: in double quotes only if it needs them.
std::string SqlColumn(const std::string& name);
/// The same for each name, with commas between.
std::string SqlColumns(std::span<const std::string> names);

/// `lead` and "--name value", or nothing for an empty value.
Message Flag(std::string_view name, std::string_view value, std::string_view lead = " ");

Message TextFlags(const TextOptions& text);
/// The path, and every flag that says how to read it.
Message SourceWords(const Source& source);
Message ResourceFlags(const Resources& resources);

/// A name in the working folder for a changed copy of a table, such as clean-orders.csv.
std::string CopyName(std::string_view adjective, std::string table, Format format);

}  // namespace lakekey::io
