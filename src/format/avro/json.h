#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "format/avro/cursor.h"

// Avro values as JSON, without the wrappers that Avro's own JSON encoding puts around unions. The
// functions that read a value throw DecodeError, and may have appended a part of it by then.
namespace lakekey::format::avro {

/// As lakekey writes JSON, so that ParseJson reads it as the type that ToArrow gives.
void AppendJson(const Node& node, Cursor& cursor, std::string& out);
/// The value of a type that IsRenderedAsText.
void AppendText(const Node& node, Cursor& cursor, std::string& out);

/// As Kafka Connect's JSON converter writes a payload: times are numbers, and decimals Base64.
void AppendConnectJson(const Node& node, Cursor& cursor, std::string& out);
/// Where a value lies in the JSON that has been written.
struct JsonSpan {
  std::string_view key;  ///< It lasts as long as the schema.
  std::size_t begin = 0;
  std::size_t end = 0;
  std::uint32_t size = 1;  ///< The number of spans within it, itself included. They follow it.
};
/// The same, and lists a record, its fields and theirs, which spares a reader the parsing. The
/// outline is empty unless the objects of those two levels are all records.
void AppendConnectJson(const Node& node, Cursor& cursor, std::string& out,
                       std::vector<JsonSpan>& outline);
/// The schema that the converter writes beside such a payload.
std::string ConnectSchemaOf(const Node& node);

}  // namespace lakekey::format::avro
