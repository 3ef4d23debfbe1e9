#pragma once

#include <string>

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
/// The schema that the converter writes beside such a payload.
std::string ConnectSchemaOf(const Node& node);

}  // namespace lakekey::format::avro
