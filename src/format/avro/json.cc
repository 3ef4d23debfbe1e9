#include "format/avro/json.h"

#include <arrow/util/base64.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "types/text/json.h"
#include "types/text/scalar_text.h"

namespace lakekey::format::avro {
namespace {

// The logical types that Connect knows by a name are left encoded, for its reader to decode.
bool IsEncodedForConnect(const Node& node) {
  return !node.connect_name.empty() || node.logical == Logical::kDecimal;
}

class JsonWriter {
 public:
  JsonWriter(Cursor& cursor, std::string& out, bool is_for_connect)
      : cursor_(cursor), out_(out), is_for_connect_(is_for_connect) {}

  void Value(const Node& node) {
    if (node.logical == Logical::kNone || (is_for_connect_ && IsEncodedForConnect(node))) {
      Physical(node);
    } else if (node.logical == Logical::kInt8 || node.logical == Logical::kInt16) {
      Integer(cursor_.Int());
    } else if (node.logical == Logical::kDecimal && node.precision > 0) {
      LogicalText(node);
    } else {
      out_ += '"';
      LogicalText(node);
      out_ += '"';
    }
  }

  // Returns whether every object within `levels` is a record.
  bool Outline(std::string_view key, const Node& declared, int levels,
               std::vector<JsonSpan>& outline) {
    const std::size_t at = outline.size();
    outline.push_back({key, out_.size()});
    const Node& node = declared.WithoutNull();
    bool is_whole = true;
    if (levels == 0 || node.type != Type::kRecord || node.logical != Logical::kNone) {
      Value(declared);
      is_whole = levels == 0 || out_[outline[at].begin] != '{';
    } else if (declared.type == Type::kUnion && cursor_.Branch(declared) == Node::kNullBranch) {
      out_ += "null";
    } else {
      Record(node, [&](const Field& field) {
        is_whole &= Outline(field.name, *field.node, levels - 1, outline);
      });
    }
    outline[at].end = out_.size();
    outline[at].size = static_cast<std::uint32_t>(outline.size() - at);
    return is_whole;
  }

  void LogicalText(const Node& node) {
    std::array<char, types::kMaxValueBytes> text;  // NOLINT(*-member-init): written below.
    char* end = text.data();
    switch (node.logical) {
      case Logical::kDate:
        end = types::WriteDate(cursor_.Int(), end);
        break;
      case Logical::kTime:
        end = types::WriteTime(cursor_.TimeOfDay(node), node.ticks_per_second, end);
        break;
      case Logical::kTimeSpan:
        end = types::WriteTime(cursor_.Long(), node.ticks_per_second, end);
        break;
      case Logical::kTimestamp:
      case Logical::kLocalTimestamp:
        end = types::WriteTimestamp(cursor_.Long(), node.ticks_per_second,
                                    node.logical == Logical::kTimestamp, end);
        break;
      case Logical::kUuid:
        end = types::WriteUuid(cursor_.Bytes(node), end);
        break;
      case Logical::kDuration: {
        const std::int64_t months = cursor_.LittleEndian<std::uint32_t>();
        const std::int64_t days = cursor_.LittleEndian<std::uint32_t>();
        const std::int64_t millis = cursor_.LittleEndian<std::uint32_t>();
        end = types::WriteInterval(months, days, millis * 1'000'000, end);
        break;
      }
      default:
        Decimal(node);
    }
    out_.append(text.data(), end - text.data());
  }

 private:
  void Decimal(const Node& node) {
    std::int64_t scale = node.logical == Logical::kVariableDecimal ? cursor_.Long() : node.scale;
    std::string_view digits = cursor_.Bytes(node);
    if (node.logical == Logical::kBigDecimal) {
      Cursor parts(digits);
      digits = parts.Bytes();
      scale = parts.Long();
      parts.RequireEnd();
    }
    if (scale < -kMaxDecimalSize || scale > kMaxDecimalSize || std::ssize(digits) > kMaxDecimalSize)
      ThrowOverLimit(Str("a decimal has over {} bytes or places", kMaxDecimalSize));
    types::AppendDecimal(digits, static_cast<int>(scale), out_);
  }

  void Physical(const Node& node) {
    switch (node.type) {
      case Type::kNull:
        out_ += "null";
        return;
      case Type::kBoolean:
        out_ += cursor_.Boolean() ? "true" : "false";
        return;
      case Type::kInt:
        return Integer(cursor_.Int());
      case Type::kLong:
        return Integer(cursor_.Long());
      case Type::kFloat:
        return Floating(cursor_.LittleEndian<float>());
      case Type::kDouble:
        return Floating(cursor_.LittleEndian<double>());
      case Type::kBytes:
      case Type::kFixed:
        return Quoted(arrow::util::base64_encode(cursor_.Bytes(node)));
      case Type::kString:
        return Text(cursor_.String());
      case Type::kEnum:
        return Text(cursor_.Symbol(node));
      case Type::kRecord:
        return Record(node, [&](const Field& field) { Value(*field.node); });
      case Type::kArray:
      case Type::kMap:
        return Items(node);
      case Type::kUnion:
        return Union(node);
      case Type::kRecursion:
        return cursor_.Recurse(node, [&](const Node& record) { Recursion(record); });
    }
  }

  void Integer(std::int64_t value) {
    std::array<char, 24> text;  // NOLINT(*-member-init): written below.
    out_.append(text.data(), std::to_chars(text.begin(), text.end(), value).ptr - text.data());
  }

  // JSON has no number for NaN and the infinities.
  void Floating(auto value) {
    std::array<char, types::kMaxValueBytes> buffer;  // NOLINT(*-member-init): written below.
    const std::string_view text(buffer.data(), types::WriteFloat(value, buffer.data()));
    if (!std::isfinite(value)) return Quoted(text);
    out_ += text;
  }

  void Quoted(std::string_view text) {
    out_ += '"';
    out_ += text;
    out_ += '"';
  }

  void Text(std::string_view text) {
    bool has_escapes = false;
    for (const unsigned char c : text) has_escapes |= c < ' ' || c == '"' || c == '\\';
    if (!has_escapes) return Quoted(text);
    out_ += types::JsonString(text);
  }

  // Each member is written with a comma behind it, and the last of those becomes the bracket.
  void Close(char bracket) {
    if (out_.back() == ',') out_.pop_back();
    out_ += bracket;
  }

  template <typename Write>
  void Record(const Node& node, const Write& write) {
    out_ += '{';
    for (const Field& field : node.fields) {
      out_ += field.json_key;
      write(field);
      out_ += ',';
    }
    Close('}');
  }

  void Items(const Node& node) {
    const bool is_map = node.type == Type::kMap;
    out_ += is_map ? '{' : '[';
    cursor_.ForEachItem(node.weight, [&] {
      if (is_map) {
        Text(cursor_.String());
        out_ += ':';
      }
      Value(*node.fields[0].node);
      out_ += ',';
    });
    Close(is_map ? '}' : ']');
  }

  void Union(const Node& node) {
    const int branch = cursor_.Branch(node);
    if (branch == Node::kNullBranch) {
      out_ += "null";
      return;
    }
    const Field& field = node.fields[branch];
    if (const Node* merged = node.MergedBranch()) {
      if (merged->type != Type::kDouble || field.node == merged) return Value(*field.node);
      return Floating(double{cursor_.LittleEndian<float>()});
    }
    out_ += '{';
    out_ += field.json_key;
    Value(*field.node);
    out_ += '}';
  }

  // A Connect schema cannot be recursive, so there the rest is one string.
  void Recursion(const Node& record) {
    if (!is_for_connect_) return Value(record);
    std::string json;
    AppendJson(record, cursor_, json);
    Text(json);
  }

  Cursor& cursor_;
  std::string& out_;
  bool is_for_connect_;
};

// For a logical type that JsonWriter gives as text, or as Connect's Decimal.
void NameForConnect(const Node& node, nlohmann::ordered_json& schema) {
  if (node.logical == Logical::kDecimal) {
    schema["name"] = "org.apache.kafka.connect.data.Decimal";
    schema["parameters"]["scale"] = std::to_string(node.scale);
    if (node.precision > 0)
      schema["parameters"]["connect.decimal.precision"] = std::to_string(node.precision);
    return;
  }
  schema["type"] = "string";
  if (node.logical == Logical::kDate) schema["name"] = "io.debezium.time.Date";
  if (node.logical == Logical::kTimestamp) schema["name"] = "io.debezium.time.ZonedTimestamp";
  if (node.logical == Logical::kLocalTimestamp) schema["name"] = "io.debezium.time.MicroTimestamp";
}

nlohmann::ordered_json DescribeForConnect(const Node& declared) {
  // In the order of Type.
  constexpr auto kNames =
      std::to_array({"string", "boolean", "int32", "int64", "float", "double", "bytes", "string",
                     "bytes", "string", "struct", "array", "map", "struct", "string"});
  const Node& node = declared.WithoutNull();
  nlohmann::ordered_json schema = {{"type", kNames.at(static_cast<std::size_t>(node.type))},
                                   {"optional", declared.type == Type::kUnion}};
  if (node.type == Type::kRecord || node.type == Type::kUnion) {
    schema["fields"] = nlohmann::ordered_json::array();
    for (const Field& field : node.fields) {
      schema["fields"].push_back(DescribeForConnect(*field.node));
      schema["fields"].back()["field"] = field.name;
    }
  } else if (node.type == Type::kArray) {
    schema["items"] = DescribeForConnect(*node.fields[0].node);
  } else if (node.type == Type::kMap) {
    schema["keys"] = {{"type", "string"}, {"optional", false}};
    schema["values"] = DescribeForConnect(*node.fields[0].node);
  }
  if (!node.connect_name.empty()) schema["name"] = node.connect_name;
  if (!node.connect_parameters.empty()) schema["parameters"] = node.connect_parameters;
  if (node.logical == Logical::kInt8 || node.logical == Logical::kInt16) {
    schema["type"] = node.logical == Logical::kInt8 ? "int8" : "int16";
  } else if (node.logical == Logical::kDecimal ||
             (node.logical != Logical::kNone && !IsEncodedForConnect(node))) {
    NameForConnect(node, schema);
  }
  return schema;
}

}  // namespace

void AppendJson(const Node& node, Cursor& cursor, std::string& out) {
  JsonWriter(cursor, out, false).Value(node);
}

void AppendText(const Node& node, Cursor& cursor, std::string& out) {
  JsonWriter writer(cursor, out, false);
  node.logical == Logical::kNone ? writer.Value(node) : writer.LogicalText(node);
}

void AppendConnectJson(const Node& node, Cursor& cursor, std::string& out) {
  JsonWriter(cursor, out, true).Value(node);
}

void AppendConnectJson(const Node& node, Cursor& cursor, std::string& out,
                       std::vector<JsonSpan>& outline) {
  outline.clear();
  if (!JsonWriter(cursor, out, true).Outline({}, node, 2, outline)) outline.clear();
}

std::string ConnectSchemaOf(const Node& node) { return Dump(DescribeForConnect(node)); }

}  // namespace lakekey::format::avro
