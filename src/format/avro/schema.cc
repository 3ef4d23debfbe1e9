#include "format/avro/schema.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"
#include "format/avro/cursor.h"
#include "types/text/json.h"
#include "types/text/strings.h"

namespace lakekey::format::avro {
namespace {

using Json = nlohmann::json;

constexpr std::int64_t kMilli = 1000;
constexpr std::int64_t kMicro = 1'000'000;
constexpr std::int64_t kNano = 1'000'000'000;
constexpr std::string_view kConnectDecimal = "org.apache.kafka.connect.data.Decimal";

// In the order of Type.
constexpr auto kPrimitives = std::to_array<std::string_view>(
    {"null", "boolean", "int", "long", "float", "double", "bytes", "string"});

struct Annotation {
  std::string_view name;
  Type type;
  Logical logical;
  std::int64_t ticks_per_second = 0;
  std::int64_t size = 0;
};

constexpr auto kLogicalTypes = std::to_array<Annotation>({
    {"big-decimal", Type::kBytes, Logical::kBigDecimal},
    {"uuid", Type::kFixed, Logical::kUuid, 0, 16},
    {"duration", Type::kFixed, Logical::kDuration, 0, 12},
    {"date", Type::kInt, Logical::kDate},
    {"time-millis", Type::kInt, Logical::kTime, kMilli},
    {"time-micros", Type::kLong, Logical::kTime, kMicro},
    {"timestamp-millis", Type::kLong, Logical::kTimestamp, kMilli},
    {"timestamp-micros", Type::kLong, Logical::kTimestamp, kMicro},
    {"timestamp-nanos", Type::kLong, Logical::kTimestamp, kNano},
    {"local-timestamp-millis", Type::kLong, Logical::kLocalTimestamp, kMilli},
    {"local-timestamp-micros", Type::kLong, Logical::kLocalTimestamp, kMicro},
    {"local-timestamp-nanos", Type::kLong, Logical::kLocalTimestamp, kNano},
});

// By connect.type or connect.name.
constexpr auto kConnectTypes = std::to_array<Annotation>({
    {"int8", Type::kInt, Logical::kInt8},
    {"int16", Type::kInt, Logical::kInt16},
    {"org.apache.kafka.connect.data.Date", Type::kInt, Logical::kDate},
    {"org.apache.kafka.connect.data.Time", Type::kInt, Logical::kTime, kMilli},
    {"org.apache.kafka.connect.data.Timestamp", Type::kLong, Logical::kTimestamp, kMilli},
    {"io.debezium.time.Date", Type::kInt, Logical::kDate},
    {"io.debezium.time.Time", Type::kInt, Logical::kTimeSpan, kMilli},
    {"io.debezium.time.MicroTime", Type::kLong, Logical::kTimeSpan, kMicro},
    {"io.debezium.time.NanoTime", Type::kLong, Logical::kTimeSpan, kNano},
    {"io.debezium.time.Timestamp", Type::kLong, Logical::kLocalTimestamp, kMilli},
    {"io.debezium.time.MicroTimestamp", Type::kLong, Logical::kLocalTimestamp, kMicro},
    {"io.debezium.time.NanoTimestamp", Type::kLong, Logical::kLocalTimestamp, kNano},
});

[[noreturn]] void ThrowBadSchema(std::string_view problem) {
  ThrowMalformed(Str("its schema is not valid: {}", problem));
}

void RequireShallowSchema(int depth) {
  if (depth > kMaxSchemaDepth)
    ThrowOverLimit(Str("its schema nests more than {} levels deep", kMaxSchemaDepth));
}

// Null if there is none.
const Json& Attribute(const Json& object, const char* name) {
  static const Json kNone;
  const auto found = object.find(name);
  return found == object.end() ? kNone : *found;
}

std::string TextAttribute(const Json& object, const char* name) {
  const Json& value = Attribute(object, name);
  return value.is_string() ? value.get<std::string>() : "";
}

std::optional<std::int64_t> IntegerAttribute(const Json& object, const char* name) {
  const Json& value = Attribute(object, name);
  if (value.is_number_integer()) return value.get<std::int64_t>();
  return ParseInteger(TextAttribute(object, name));
}

const Json& ListAttribute(const Json& object, const char* name) {
  const Json& value = Attribute(object, name);
  if (!value.is_array()) ThrowBadSchema(Str("a type lacks its list of {}", name));
  return value;
}

Field MakeField(std::string name, const Node* node, std::optional<std::int64_t> id = {}) {
  std::string key = types::JsonString(name) + ':';
  return {std::move(name), node, id, std::move(key)};
}

// The specification has readers ignore a logical type that is not valid.
void AnnotateDecimal(const Json& json, Node& node) {
  constexpr int kConnectDigits = 38;
  constexpr int kMaxArrowDigits = 76;
  std::int64_t scale = IntegerAttribute(json, "scale").value_or(0);
  std::int64_t precision = IntegerAttribute(json, "precision").value_or(0);
  if (node.connect_name == kConnectDecimal) {
    // Converters make up a precision of 64 where the database declares none.
    const Json& parameters = Attribute(json, "connect.parameters");
    scale = IntegerAttribute(parameters, "scale").value_or(scale);
    precision = IntegerAttribute(parameters, "connect.decimal.precision").value_or(kConnectDigits);
  } else if (TextAttribute(json, "logicalType") != "decimal" || precision < 1 || scale < 0 ||
             scale > precision) {
    return;
  }
  if (scale < -kMaxDecimalSize || scale > kMaxDecimalSize)
    ThrowOverLimit(Str("its schema has a decimal whose scale is beyond {}", kMaxDecimalSize));
  node.logical = Logical::kDecimal;
  node.scale = static_cast<int>(scale);
  if (scale >= 0 && scale <= precision && precision <= kMaxArrowDigits)
    node.precision = static_cast<int>(precision);
}

bool IsVariableDecimal(const Node& node) {
  return node.connect_name == "io.debezium.data.VariableScaleDecimal" && node.fields.size() == 2 &&
         node.fields[0].node->type == Type::kInt && node.fields[1].node->type == Type::kBytes;
}

void Annotate(const Json& json, Node& node) {
  if (const std::string name = TextAttribute(json, "connect.name"); !name.empty())
    node.connect_name = name;
  for (const auto& [name, value] : Attribute(json, "connect.parameters").items()) {
    if (value.is_string()) node.connect_parameters[name] = value.get<std::string>();
  }
  const auto choose = [&](std::span<const Annotation> known, const std::string& name) {
    for (const Annotation& each : known) {
      if (each.name != name || each.type != node.type || each.size != node.size) continue;
      node.logical = each.logical;
      node.ticks_per_second = each.ticks_per_second;
    }
  };
  choose(kConnectTypes, TextAttribute(json, "connect.type"));
  choose(kConnectTypes, node.connect_name);
  choose(kLogicalTypes, TextAttribute(json, "logicalType"));
  // Iceberg's way to say local-timestamp.
  if (node.logical == Logical::kTimestamp && Attribute(json, "adjust-to-utc") == false)
    node.logical = Logical::kLocalTimestamp;
  if (node.type == Type::kBytes || node.type == Type::kFixed) AnnotateDecimal(json, node);
  if (IsVariableDecimal(node)) node.logical = Logical::kVariableDecimal;
}

// Named types let a short schema stand for a huge one, so its size is counted with them in place.
const Node* Measure(Node& node) {
  constexpr std::int64_t kValueWeight = 32;
  node.weight = kValueWeight + std::abs(node.scale);
  for (const std::string& symbol : node.symbols)
    node.weight = std::max(node.weight, kValueWeight + std::ssize(symbol));
  for (const Field& field : node.fields) {
    node.weight += std::ssize(field.json_key) + field.node->weight;
    node.depth = std::max(node.depth, field.node->depth + 1);
  }
  RequireShallowSchema(node.depth);
  if (node.weight > kMaxSchemaWeight) ThrowOverLimit("its schema has too many fields");
  return &node;
}

class SchemaParser {
 public:
  explicit SchemaParser(std::deque<Node>& nodes) : nodes_(nodes) {}

  const Node* ParseDocument(std::string_view text) {
    const Json json = Json::parse(text, nullptr, false, /*ignore_comments=*/true);
    if (json.is_discarded()) ThrowBadSchema("it is not JSON");
    return Parse(json, "", 1);
  }

 private:
  const Node* Parse(const Json& json, const std::string& space, int depth) {
    RequireShallowSchema(depth);
    if (json.is_array()) return ParseUnion(json, space, depth);
    const Json& kind = json.is_object() ? Attribute(json, "type") : json;
    if (kind.is_structured()) return Parse(kind, space, depth + 1);
    if (!kind.is_string()) ThrowBadSchema("a type is missing");
    const auto& name = kind.get_ref<const std::string&>();
    const auto* primitive = std::ranges::find(kPrimitives, name);
    Node* node = nullptr;
    if (primitive != kPrimitives.end()) {
      node = &Add(static_cast<Type>(primitive - kPrimitives.begin()));
    } else if (json.is_object() && name == "array") {
      node = &Add(Type::kArray);
      node->fields = {MakeField("element", Parse(Attribute(json, "items"), space, depth + 1),
                                IntegerAttribute(json, "element-id"))};
    } else if (json.is_object() && name == "map") {
      node = &Add(Type::kMap);
      node->key_id = IntegerAttribute(json, "key-id");
      node->fields = {MakeField("value", Parse(Attribute(json, "values"), space, depth + 1),
                                IntegerAttribute(json, "value-id"))};
    } else if (json.is_object() &&
               (name == "record" || name == "error" || name == "enum" || name == "fixed")) {
      node = &Define(json, name, space, depth);
    } else {
      return Resolve(name, space);
    }
    Annotate(json, *node);
    return Measure(*node);
  }

  const Node* ParseUnion(const Json& branches, const std::string& space, int depth) {
    Node& node = Add(Type::kUnion);
    for (const Json& each : branches) {
      const Node* branch = Parse(each, space, depth + 1);
      if (branch->type == Type::kUnion) ThrowBadSchema("a union has a union as a branch");
      const bool is_null = branch->type == Type::kNull;
      node.branches.push_back(is_null ? Node::kNullBranch : static_cast<int>(node.fields.size()));
      if (!is_null) node.fields.push_back(MakeField(Str("member{}", node.fields.size()), branch));
    }
    return Measure(node);
  }

  Node& Define(const Json& json, const std::string& kind, std::string space, int depth) {
    std::string name = TextAttribute(json, "name");
    if (name.empty()) ThrowBadSchema(Str("a type {} has no name", kind));
    if (const std::size_t dot = name.rfind('.'); dot != std::string::npos) {
      space = name.substr(0, dot);
      name.erase(0, dot + 1);
    } else if (Attribute(json, "namespace").is_string()) {
      space = TextAttribute(json, "namespace");
    }
    constexpr std::size_t kMaxNameBytes = 4096;
    name = FullName(name, space);
    if (name.size() > kMaxNameBytes) ThrowOverLimit("its schema has a name that is too long");
    Node& node = Add(kind == "enum" ? Type::kEnum : kind == "fixed" ? Type::kFixed : Type::kRecord);
    named_[name] = &node;
    if (node.type == Type::kFixed) {
      node.size = IntegerAttribute(json, "size").value_or(-1);
      if (node.size < 0) ThrowBadSchema(Str("{} has no size", types::QuoteValue(name)));
    } else if (node.type == Type::kEnum) {
      for (const Json& symbol : ListAttribute(json, "symbols")) {
        if (!symbol.is_string()) ThrowBadSchema("a symbol of an enum is not a string");
        node.symbols.push_back(symbol.get<std::string>());
      }
    } else {
      node.connect_name = name;
      ParseFields(ListAttribute(json, "fields"), space, depth, node);
    }
    return node;
  }

  void ParseFields(const Json& fields, const std::string& space, int depth, Node& record) {
    open_.insert(&record);
    std::set<std::string> names;
    for (const Json& field : fields) {
      std::string name = TextAttribute(field, "name");
      if (name.empty()) ThrowBadSchema("a field has no name");
      if (!names.insert(name).second)
        ThrowBadSchema(Str("a record has the field {} twice", types::QuoteValue(name)));
      record.fields.push_back(MakeField(std::move(name),
                                        Parse(Attribute(field, "type"), space, depth + 1),
                                        IntegerAttribute(field, "field-id")));
    }
    open_.erase(&record);
  }

  const Node* Resolve(const std::string& name, const std::string& space) {
    auto found = named_.find(name.find('.') == std::string::npos ? FullName(name, space) : name);
    // Java's writer spells a name of the null namespace without a dot in any other too.
    if (found == named_.end()) found = named_.find(name.substr(name.starts_with('.') ? 1 : 0));
    if (found == named_.end()) ThrowBadSchema(Str("it has no type {}", types::QuoteValue(name)));
    if (!open_.contains(found->second)) return found->second;
    Node& recursion = Add(Type::kRecursion);
    recursion.target = found->second;
    return Measure(recursion);
  }

  static std::string FullName(const std::string& name, const std::string& space) {
    return space.empty() ? name : Str("{}.{}", space, name);
  }

  Node& Add(Type type) {
    if (std::ssize(nodes_) > kMaxSchemaWeight / 32)
      ThrowOverLimit("its schema has too many fields");
    return nodes_.emplace_back(Node{.type = type});
  }

  std::deque<Node>& nodes_;
  std::map<std::string, const Node*> named_;
  std::set<const Node*> open_;  // The records whose fields are being parsed.
};

}  // namespace

const Node* Node::MergedBranch() const {
  if (fields.size() == 1) return fields[0].node;
  if (fields.size() != 2) return nullptr;
  const auto [narrow, wide] =
      std::ranges::minmax({fields[0].node, fields[1].node}, {}, &Node::type);
  const bool is_widening = (narrow->type == Type::kInt && wide->type == Type::kLong) ||
                           (narrow->type == Type::kFloat && wide->type == Type::kDouble);
  const bool is_plain = narrow->logical == Logical::kNone && wide->logical == Logical::kNone;
  return is_widening && is_plain ? wide : nullptr;
}

const Node& Node::WithoutNull() const {
  const Node* merged = type == Type::kUnion ? MergedBranch() : nullptr;
  return merged != nullptr ? *merged : *this;
}

bool Node::IsRenderedAsText() const {
  switch (logical) {
    case Logical::kDecimal:
      return precision == 0;
    case Logical::kBigDecimal:
    case Logical::kVariableDecimal:
    case Logical::kUuid:
    case Logical::kTimeSpan:
    case Logical::kDuration:
      return true;
    default:
      // Parquet has no struct without fields.
      return type == Type::kRecursion || (type == Type::kRecord && fields.empty());
  }
}

Schema::Schema(std::string_view json, std::span<const std::string> referenced) {
  SchemaParser parser(nodes_);
  for (const std::string& other : referenced) parser.ParseDocument(other);
  root_ = row_ = parser.ParseDocument(json);
  const Node& value = root_->WithoutNull();
  if (value.type == Type::kRecord && value.logical == Logical::kNone) return;
  row_ = Measure(
      nodes_.emplace_back(Node{.type = Type::kRecord, .fields = {MakeField("value", root_)}}));
}

}  // namespace lakekey::format::avro
