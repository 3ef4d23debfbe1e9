#include "format/avro/cursor.h"

#include "base/error.h"
#include "base/text.h"
#include "types/text/calendar.h"
#include "types/text/json.h"

namespace lakekey::format::avro {

void ThrowMalformed(std::string_view problem) {
  throw DecodeError(ErrorKind::kBadInput, std::string(problem));
}

void ThrowOverLimit(std::string_view problem) {
  throw DecodeError(ErrorKind::kLimit, std::string(problem));
}

std::uint64_t Cursor::LongVarint() {
  std::uint64_t number = 0;
  for (unsigned shift = 0; at_ != end_; shift += 7) {
    const auto byte = static_cast<unsigned char>(*at_++);
    if (shift == 63 && byte > 1) ThrowMalformed("a number has more than 64 bits");
    number |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return number;
  }
  ThrowMalformed("a value runs past the end");
}

std::string_view Cursor::String() {
  const std::string_view text = Bytes();
  unsigned char bits = 0;
  for (const unsigned char byte : text) bits |= byte;
  if (bits >= 0x80 && types::ValidUtf8Prefix(text) < text.size())
    ThrowMalformed("a string is not UTF-8");
  return text;
}

std::int64_t Cursor::TimeOfDay(const Node& node) {
  const std::int64_t ticks = Long();
  if (ticks < 0 || ticks >= types::kSecondsPerDay * node.ticks_per_second)
    ThrowMalformed("a time is not within a day");
  return ticks;
}

void Cursor::Skip(const Node& node) {
  switch (node.type) {
    case Type::kNull:
      break;
    case Type::kBoolean:
      Fixed(1);
      break;
    case Type::kInt:
    case Type::kLong:
    case Type::kEnum:
      Long();
      break;
    case Type::kFloat:
    case Type::kDouble:
      Fixed(node.type == Type::kFloat ? sizeof(float) : sizeof(double));
      break;
    case Type::kBytes:
    case Type::kString:
    case Type::kFixed:
      Bytes(node);
      break;
    case Type::kRecord:
      for (const Field& field : node.fields) Skip(*field.node);
      break;
    case Type::kArray:
    case Type::kMap:
      ForEachItem(node.weight, [&] {
        if (node.type == Type::kMap) Bytes();
        Skip(*node.fields[0].node);
      });
      break;
    case Type::kUnion:
      if (const int branch = Branch(node); branch != Node::kNullBranch)
        Skip(*node.fields[branch].node);
      break;
    case Type::kRecursion:
      Recurse(node, [&](const Node& record) { Skip(record); });
      break;
  }
}

void Cursor::RequireEnd() const {
  if (remaining() > 0) ThrowMalformed(Str("it has {} too many", Counted(remaining(), "byte")));
}

}  // namespace lakekey::format::avro
