#pragma once

#include <string>
#include <vector>

#include "base/context.h"
#include "format/text/source.h"

namespace lakekey::apply {

// The columns that an envelope adds to its row, under the names that Debezium gives them when it
// flattens one itself.
inline constexpr const char* kDebeziumOperation = "__op";
inline constexpr const char* kDebeziumTime = "__ts_ms";
inline constexpr std::string_view kDebeziumSource = "__source_";
/// The columns whose values the connector left out, with kNameSeparator after each name.
inline constexpr const char* kDebeziumUnavailable = "__unavailable";
inline constexpr char kNameSeparator = '\x1f';

/// Turns files of envelopes into JSONL of flat rows, line for line, and adds to `text` the types
/// that their schemas give. Where malformed lines are skipped, it still refuses files that hold
/// nothing but plain rows with the columns of `key`.
void FlattenDebezium(const Context& context, const std::vector<std::string>& key,
                     std::vector<format::NamedInput>& files, TextOptions& text);

bool IsEnvelopeColumn(const std::string& name);

/// The flat column for a field of the envelope such as "source.lsn"; any other text as it is.
std::string DebeziumColumn(const std::string& field, const std::vector<std::string>& columns);
/// The position in the database's log, as far as the columns give one.
std::vector<std::string> DebeziumSequence(const std::vector<std::string>& columns);

}  // namespace lakekey::apply
