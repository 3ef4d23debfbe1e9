#include "apply/cdc/debezium.h"

#include <arrow/array/util.h>
#include <arrow/scalar.h>
#include <arrow/util/base64.h>
#include <arrow/util/decimal.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"
#include "format/text/malformed_records.h"
#include "format/text/writer.h"
#include "storage/spill_file.h"
#include "types/rejects.h"
#include "types/text/json.h"
#include "types/text/json_object.h"

namespace lakekey::apply {
namespace {

using types::JsonMember;
using Json = nlohmann::ordered_json;
using Members = std::vector<JsonMember>;

constexpr std::string_view kPlaceholder = "__debezium_unavailable_value";

// What is wrong with the line that is being read.
struct MalformedEvent {
  std::string problem;
};

// How a field's values are encoded, by its schema.
struct Encoding {
  std::string type;  // For --types, or empty to go by the values.
  TypePtr ticks;     // Of a date or time that comes as a number.
  std::optional<int> scale;
  bool has_own_scale = false;
};

Encoding EncodingOf(const Json& field) {
  using arrow::TimeUnit;
  static const std::map<std::string, Encoding> kByName = {
      {"io.debezium.time.Date", {"date", arrow::date32()}},
      {"org.apache.kafka.connect.data.Date", {"date", arrow::date32()}},
      {"io.debezium.time.Timestamp", {"timestamp", arrow::timestamp(TimeUnit::MILLI)}},
      {"org.apache.kafka.connect.data.Timestamp", {"timestamp", arrow::timestamp(TimeUnit::MILLI)}},
      {"io.debezium.time.MicroTimestamp", {"timestamp", arrow::timestamp(TimeUnit::MICRO)}},
      {"io.debezium.time.NanoTimestamp", {"timestamp", arrow::timestamp(TimeUnit::NANO)}},
      {"io.debezium.time.ZonedTimestamp", {"timestamptz"}},
      // Delta has no type for a time of day.
      {"io.debezium.time.Time", {"text", arrow::time32(TimeUnit::MILLI)}},
      {"org.apache.kafka.connect.data.Time", {"text", arrow::time32(TimeUnit::MILLI)}},
      {"io.debezium.time.MicroTime", {"text", arrow::time64(TimeUnit::MICRO)}},
      {"io.debezium.time.NanoTime", {"text", arrow::time64(TimeUnit::NANO)}},
      {"io.debezium.data.VariableScaleDecimal", {.has_own_scale = true}}};
  static const std::map<std::string, std::string> kByType = {
      {"int8", "tinyint"},    {"int16", "smallint"}, {"int32", "integer"}, {"int64", "bigint"},
      {"float", "float"},     {"float32", "float"},  {"double", "double"}, {"float64", "double"},
      {"boolean", "boolean"}, {"string", "text"},    {"bytes", "blob"}};
  const std::string name = field.value("name", "");
  if (kByName.contains(name)) return kByName.at(name);
  if (name == "org.apache.kafka.connect.data.Decimal") {
    const Json& parameters = field.at("parameters");
    const auto number = [&](const char* key) {
      return ParseInteger(parameters.value(key, "38")).value_or(0);
    };
    const std::int64_t scale = number("scale");
    if (std::abs(scale) > 1000) throw MalformedEvent{"a decimal's scale is out of range"};
    const std::int64_t digits = std::min<std::int64_t>(number("connect.decimal.precision"), 38);
    return {.type = scale < 0 || scale > digits ? "" : Str("decimal({},{})", digits, scale),
            .scale = scale};
  }
  const std::string type = field.value("type", "");
  if (type != "array") return {kByType.contains(type) ? kByType.at(type) : ""};
  const Encoding item = EncodingOf(field.at("items"));
  return {item.type.empty() || item.ticks || item.scale ? "" : item.type + "[]"};
}

// The digits come as Base64 of a big-endian integer in two's complement.
std::string DecimalText(const std::string& base64, std::int64_t scale) {
  const std::string bytes =
      arrow::Result<std::string>(arrow::util::base64_decode(base64)).ValueOr("");
  const auto number = arrow::Decimal256::FromBigEndian(
      reinterpret_cast<const std::uint8_t*>(bytes.data()), static_cast<std::int32_t>(bytes.size()));
  if (!number.ok() || std::abs(scale) > 1000)
    throw MalformedEvent{"a decimal is not Base64 of up to 32 bytes"};
  std::string digits = number->ToIntegerString();
  const std::size_t sign = digits.starts_with('-') ? 1 : 0;
  if (scale <= 0) return digits == "0" ? digits : digits.append(-scale, '0');
  digits.insert(sign, std::max<std::int64_t>(0, scale + 1 - std::ssize(digits) + sign), '0');
  return digits.insert(digits.size() - scale, ".");
}

const JsonMember* Find(const Members& members, std::string_view name) {
  const auto found = std::ranges::find(members, name, &JsonMember::name);
  return found == members.end() || (!found->is_string && found->text == "null") ? nullptr : &*found;
}

std::string AsJson(const JsonMember& member) {
  return member.is_string ? types::JsonString(member.text) : member.text;
}

std::string Decoded(const JsonMember& member, const Encoding& encoding) {
  if (!member.is_string && member.text == "null") return member.text;
  if (encoding.scale && member.is_string) return DecimalText(member.text, *encoding.scale);
  if (encoding.has_own_scale) {
    const Members parts = types::JsonMembers(member.text);
    const JsonMember* scale = Find(parts, "scale");
    const JsonMember* value = Find(parts, "value");
    if (scale == nullptr || value == nullptr)
      throw MalformedEvent{Str("{} lacks its scale or its value", member.name)};
    return value->is_string
               ? DecimalText(value->text, ParseInteger(scale->text).value_or(INT32_MAX))
               : value->text;
  }
  if (!encoding.ticks || member.is_string) return AsJson(member);
  const auto ticks = ParseInteger(member.text);
  if (!ticks || (encoding.ticks->byte_width() == 4 && !std::in_range<std::int32_t>(*ticks))) {
    throw MalformedEvent{Str("{} is {}, which is no date or time", member.name, member.text)};
  }
  const auto json = [&](std::int64_t value) {
    return format::ValueJson(
        *Ok(arrow::MakeArrayFromScalar(*Ok(arrow::MakeScalar(encoding.ticks, value)), 1)), 0);
  };
  if (encoding.type != "text") return json(*ticks);
  // MySQL's TIME is a span, which may be negative and longer than a day.
  std::int64_t hour = 3600;
  for (int unit = static_cast<const arrow::TimeType&>(*encoding.ticks).unit(); unit > 0; --unit)
    hour *= 1000;
  return Str("\"{}{:02}{}", *ticks < 0 ? "-" : "", std::abs(*ticks / hour),
             json(std::abs(*ticks % hour)).substr(3));
}

// The placeholder takes the shape of its column: text, bytes, or an array of text or of numbers.
bool IsUnavailable(const JsonMember& member) {
  static const std::string kBytes = arrow::util::base64_encode(kPlaceholder);
  if (member.is_string) return member.text == kPlaceholder || member.text == kBytes;
  if (!member.text.starts_with('[') || member.text.size() > 200) return false;
  const Json items = Json::parse(member.text, nullptr, false);
  return items == Json::array({kPlaceholder}) ||
         items == Json(std::vector<int>(kPlaceholder.begin(), kPlaceholder.end()));
}

class Flattener {
 public:
  // Nothing for a tombstone, or for a message that is about no row.
  std::string Flatten(std::string_view line) {
    if (line.empty() || line == "null") return {};
    Members envelope = types::JsonMembers(line);
    if (envelope.empty()) throw MalformedEvent{"it is not a JSON object with fields"};
    if (std::ranges::count(envelope, "payload", &JsonMember::name) > 0) {
      const JsonMember* payload = Find(envelope, "payload");
      if (payload == nullptr) return {};
      ReadSchema(Find(envelope, "schema"));
      envelope = types::JsonMembers(payload->text);
    } else {
      ReadSchema(nullptr);
    }
    const JsonMember* operation = Find(envelope, "op");
    if (operation == nullptr)
      throw MalformedEvent{"it has no op, so it is no Debezium change event"};
    const std::string& op = operation->text;
    if (op == "m") return {};
    if (op.size() != 1 || std::string_view("crudt").find(op) == std::string_view::npos)
      throw MalformedEvent{Str("its op is \"{}\"", op)};

    std::string row;
    const char* side = op == "d" ? "before" : "after";
    if (const JsonMember* image = Find(envelope, side)) {
      row = Row(image->text);
    } else if (op != "t") {
      throw MalformedEvent{Str("its op is \"{}\", but it has no {}", op, side)};
    }
    types::AddJsonMember(row, kDebeziumOperation, AsJson(*operation));
    if (const JsonMember* time = Find(envelope, "ts_ms"))
      types::AddJsonMember(row, kDebeziumTime, AsJson(*time));
    if (const JsonMember* source = Find(envelope, "source")) {
      for (const JsonMember& member : types::JsonMembers(source->text)) {
        types::AddJsonMember(row, std::string(kDebeziumSource) + member.name, AsJson(member));
      }
    }
    return row;
  }

  const std::map<std::string, std::string>& types() const { return types_; }

 private:
  std::string Row(std::string_view image) {
    std::string row;
    std::string unavailable;
    const Members members = types::JsonMembers(image);
    for (const JsonMember& member : members) {
      const bool is_there = !IsUnavailable(member);
      if (!is_there) unavailable += member.name + kNameSeparator;
      const Encoding& encoding = encodings_[member.name];
      types::AddJsonMember(row, member.name, is_there ? Decoded(member, encoding) : "null");
    }
    for (const JsonMember& member : members) {
      const std::string& type = encodings_[member.name].type;
      if (!type.empty()) types_[member.name] = type;
    }
    if (row.empty()) throw MalformedEvent{"its row has no fields"};
    if (!unavailable.empty())
      types::AddJsonMember(row, kDebeziumUnavailable, types::JsonString(unavailable));
    return row;
  }

  void ReadSchema(const JsonMember* schema) {
    if ((schema == nullptr ? "" : schema->text) == schema_text_) return;
    encodings_.clear();
    schema_text_.clear();
    if (schema == nullptr) return;
    std::map<std::string, Encoding> encodings;
    try {
      // EncodingOf recurses, so the depth must be bounded.
      types::JsonReader().Validate(schema->text);
      const Json parsed = Json::parse(schema->text);
      for (const Json& part : parsed.at("fields")) {
        if (part.value("field", "") != "after" && part.value("field", "") != "before") continue;
        for (const Json& field : part.at("fields"))
          encodings[field.at("field")] = EncodingOf(field);
      }
    } catch (const Json::exception& error) {
      throw MalformedEvent{Str("its schema is not Kafka Connect's: {}", error.what())};
    } catch (const Error& error) {
      throw MalformedEvent{Str("its schema is not Kafka Connect's: {}", error.what())};
    }
    encodings_ = std::move(encodings);
    schema_text_ = schema->text;
  }

  std::string schema_text_;
  std::map<std::string, Encoding> encodings_;
  std::map<std::string, std::string> types_;
};

// Whether a line is a row as it is without an envelope.
bool IsPlainRow(std::string_view line, const std::vector<std::string>& key) {
  const std::vector<std::string> names = Map(types::JsonMembers(line), &JsonMember::name);
  return !key.empty() && HasNames(names, key);
}

// Finds the lines of a text by their numbers, once the first is asked for.
class LineIndex {
 public:
  explicit LineIndex(format::PlainText text) : text_(std::move(text)) {}

  std::string Original(std::int64_t line) {
    if (starts_.empty()) starts_.push_back(text_.begin());
    while (std::ssize(starts_) <= line && starts_.back() < text_.size()) IndexMore();
    if (std::ssize(starts_) <= line) return {};
    const std::string bytes = text_.Read(starts_[line - 1], starts_[line] - starts_[line - 1]);
    return text_.input().RecordAt(line, Trim(bytes)).bytes;
  }

 private:
  void IndexMore() {
    constexpr std::int64_t kIndexedBytes = 1 << 20;
    const std::int64_t begin = std::max(indexed_, text_.begin());
    const std::string block = text_.Read(begin, kIndexedBytes);
    for (std::size_t at = 0; (at = block.find('\n', at)) != std::string::npos;)
      starts_.push_back(begin + static_cast<std::int64_t>(++at));
    indexed_ = begin + std::ssize(block);
    if (indexed_ == text_.size()) starts_.push_back(indexed_);
  }

  format::PlainText text_;
  std::vector<std::int64_t> starts_;
  std::int64_t indexed_ = 0;
};

// Writes a line for each line of `text`, and returns the malformed ones if they are to be skipped.
std::vector<types::RejectedRecord> FlattenFile(const Context& context,
                                               const format::PlainText& text,
                                               const std::vector<std::string>& key,
                                               Flattener& flattener, storage::SpillFile& out) {
  constexpr std::int64_t kBlockBytes = 4 << 20;
  std::vector<types::RejectedRecord> malformed;
  const auto refuse = [](const types::RejectedRecord& record) {
    return Error(ErrorKind::kBadInput, Str("{}: {}", record.place, record.problem),
                 "give Debezium's change events as its JSON converter writes them, one to a line");
  };
  const auto skip = [&](types::RejectedRecord record) {
    if (!text.input().skips_malformed) throw types::MalformedRecordError(refuse(record));
    malformed.push_back(std::move(record));
  };
  bool has_events = false;
  std::int64_t line = text.input().first_line;
  for (std::int64_t offset = std::max(text.begin(), text.rows_from()), bytes = kBlockBytes;
       offset < text.size();) {
    context.CheckCancelled();
    std::string block = text.Read(offset, bytes);
    if (offset + std::ssize(block) == text.size()) block += '\n';
    std::string rows;
    std::size_t begin = 0;
    for (std::size_t end = 0; (end = block.find('\n', begin)) != std::string::npos;
         begin = end + 1, ++line) {
      const std::string_view event = Trim(std::string_view(block).substr(begin, end - begin));
      try {
        rows += flattener.Flatten(event);
        has_events |= !event.empty();
      } catch (const MalformedEvent& error) {
        types::RejectedRecord record = text.input().RecordAt(line, event);
        record.problem = types::IsUtf8(event) ? error.problem : "it is not UTF-8";
        skip(std::move(record));
      }
      rows += '\n';
    }
    offset += static_cast<std::int64_t>(begin);
    if (begin == 0 && bytes >= format::kMaxRecordBytes) {
      skip(format::TakeOverlongLine(text, offset, line++));
      rows += '\n';
    }
    bytes = rows.empty() ? bytes * 2 : kBlockBytes;
    out.Append(rows);
  }
  const auto is_plain = [&](const types::RejectedRecord& record) {
    return IsPlainRow(record.bytes, key);
  };
  if (!has_events && !malformed.empty() &&
      (std::ranges::all_of(malformed, is_plain) || format::IsOtherThanJson(text)))
    throw refuse(malformed.front());
  return malformed;
}

}  // namespace

void FlattenDebezium(const Context& context, const std::vector<std::string>& key,
                     std::vector<format::NamedInput>& files, TextOptions& text) {
  const auto out = std::make_shared<storage::SpillFile>(context);
  const auto spool = std::make_shared<format::Spool>(context);
  Flattener flattener;
  for (format::NamedInput& input : files) {
    const format::PlainText envelopes(input, text.encoding, *spool);
    const std::int64_t begin = out->size();
    input.malformed = FlattenFile(context, envelopes, key, flattener, *out);
    input.open = [flat = format::TailOf(out, begin)] { return flat; };
    input.rows_from = 0;
    if (!input.skips_malformed) continue;
    // Each line is one event, so a bad one must not be taken for the start of the next.
    input.is_one_per_line = true;
    input.original_of = [spool, lines = std::make_shared<LineIndex>(envelopes)](std::int64_t line) {
      return lines->Original(line);
    };
  }
  text.encoding.clear();
  for (const auto& typed : flattener.types()) {
    const auto is_given = [&](const auto& given) {
      return EqualsIgnoreCase(given.first, typed.first);
    };
    if (std::ranges::none_of(text.types, is_given)) text.types.emplace_back(typed);
  }
}

bool IsEnvelopeColumn(const std::string& name) {
  return name == kDebeziumOperation || name == kDebeziumTime || name == kDebeziumUnavailable ||
         name.starts_with(kDebeziumSource);
}

std::string DebeziumColumn(const std::string& field, const std::vector<std::string>& columns) {
  if (FindName(columns, field)) return field;
  std::string flat = "__" + field;
  if (field.starts_with("source."))
    flat = std::string(kDebeziumSource) + field.substr(field.find('.') + 1);
  if (field.starts_with("after.")) flat = field.substr(field.find('.') + 1);
  return FindName(columns, flat) ? flat : field;
}

std::vector<std::string> DebeziumSequence(const std::vector<std::string>& columns) {
  // PostgreSQL's, MySQL's, and then the time of the change.
  for (std::vector<std::string> fields :
       std::vector<std::vector<std::string>>{{"lsn"}, {"file", "pos", "row"}, {"ts_ms"}}) {
    for (std::string& field : fields) field.insert(0, kDebeziumSource);
    if (HasNames(columns, fields)) return fields;
  }
  return {};
}

}  // namespace lakekey::apply
