#include "apps/server/pgwire/values.h"

#include <arrow/array.h>
#include <arrow/compute/cast.h>

#include <array>
#include <bit>
#include <charconv>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "apps/server/pgwire/parameters.h"
#include "apps/server/pgwire/wire.h"
#include "base/arrow_status.h"
#include "base/error.h"
#include "io/postgres_copy.h"
#include "sql/postgres/numbers/number_text.h"
#include "sql/postgres/texts/arrays.h"
#include "sql/postgres/texts/bytes.h"
#include "sql/postgres/time/output.h"
#include "types/text/render.h"
#include "types/text/strings.h"

namespace lakekey::serve {
namespace {

namespace pg = sql::postgres;
using pg::Kind;

using AppendValueAt = std::function<void(std::int64_t, std::string&)>;

ArrayPtr AsType(const ArrayPtr& values, const TypePtr& type) {
  return values->type()->Equals(type) ? values : Ok(arrow::compute::Cast(*values, type));
}

// Calls append(value, out) on the values as `type`, whose layout is that of Stored.
template <typename Stored, typename Append>
AppendValueAt Fixed(const ArrayPtr& values, const TypePtr& type, const Append& append) {
  const ArrayPtr typed = AsType(values, type);
  return [typed, append, stored = typed->data()->GetValues<Stored>(1)](
             std::int64_t row, std::string& out) { append(stored[row], out); };
}

template <typename Append>
AppendValueAt Varying(const ArrayPtr& values, const Append& append) {
  return [values, append, strings = types::Strings(*values)](std::int64_t row, std::string& out) {
    append(strings[row], out);
  };
}

AppendValueAt Verbatim(const ArrayPtr& values) {
  return Varying(values, [](std::string_view bytes, std::string& out) { out += bytes; });
}

template <typename Stored, typename Wire = Stored>
AppendValueAt Integers(const ArrayPtr& values, const TypePtr& type, bool is_binary) {
  if (is_binary) {
    return Fixed<Stored>(values, type, [](Stored value, std::string& out) {
      AppendInteger(out, static_cast<Wire>(value));
    });
  }
  return Fixed<Stored>(values, type, [](Stored value, std::string& out) {
    std::array<char, 24> text;
    out.append(text.data(), std::to_chars(text.begin(), text.end(), value).ptr - text.data());
  });
}

template <typename Float, typename Bits>
AppendValueAt Floats(const ArrayPtr& values, const TypePtr& type, bool is_binary) {
  return Fixed<Float>(values, type, [is_binary](Float value, std::string& out) {
    if (is_binary) return AppendInteger(out, std::bit_cast<Bits>(value));
    out += pg::FloatText(value);
  });
}

// A date or a timestamp, which Postgres counts from 2000.
template <typename Point>
AppendValueAt BinaryPoints(const ArrayPtr& values, const TypePtr& type, Point year_2000) {
  return Fixed<Point>(values, type, [year_2000](Point point, std::string& out) {
    const int infinity = pg::times::InfinitySign(point);
    AppendInteger<Point>(out, infinity == 0  ? point - year_2000
                              : infinity > 0 ? std::numeric_limits<Point>::max()
                                             : std::numeric_limits<Point>::min());
  });
}

AppendValueAt Dates(const ArrayPtr& values, bool is_binary) {
  if (is_binary) return BinaryPoints(values, arrow::date32(), pg::times::kYear2000);
  return Fixed<pg::times::Days>(values, arrow::date32(), [](auto date, std::string& out) {
    pg::times::AppendDate(out, date);
  });
}

// `zone` is null for a timestamp without one.
AppendValueAt Timestamps(const ArrayPtr& values, bool is_binary, const Zone* zone) {
  const TypePtr type = arrow::timestamp(arrow::TimeUnit::MICRO, zone != nullptr ? "UTC" : "");
  if (is_binary) return BinaryPoints(values, type, pg::times::kYear2000 * pg::times::kOneDay);
  return Fixed<pg::times::Micros>(values, type, [zone](auto point, std::string& out) {
    zone != nullptr ? pg::times::AppendTimestampTz(out, point, *zone)
                    : pg::times::AppendTimestamp(out, point);
  });
}

AppendValueAt Times(const ArrayPtr& values, bool is_binary) {
  const TypePtr type = arrow::time64(arrow::TimeUnit::MICRO);
  return Fixed<pg::times::Micros>(values, type, [is_binary](auto time, std::string& out) {
    is_binary ? AppendInteger(out, time) : pg::times::AppendTime(out, time);
  });
}

// They come in Postgres's binary format, since Arrow's own type counts nanoseconds.
AppendValueAt Intervals(const Column& column, const ArrayPtr& values, bool is_binary) {
  Require(values->type_id() == arrow::Type::BINARY, "an interval comes as bytes");
  if (is_binary) return Verbatim(values);
  return Varying(values, [type = column.type](auto bytes, std::string& out) {
    out += ParameterText(type, bytes, true);
  });
}

AppendValueAt Booleans(const ArrayPtr& values, bool is_binary) {
  return [flags = AsType(values, arrow::boolean()), is_binary](std::int64_t row, std::string& out) {
    const bool flag = static_cast<const arrow::BooleanArray&>(*flags).Value(row);
    out += is_binary ? static_cast<char>(flag) : flag ? 't' : 'f';
  };
}

void AppendUuidBytes(std::string_view text, std::string& out) {
  for (std::size_t at = 0; at + 1 < text.size(); at += 2) {
    if (text[at] == '-') ++at;
    std::uint8_t byte = 0;
    std::from_chars(&text[at], &text[at] + 2, byte, 16);
    out += static_cast<char>(byte);
  }
}

// The types whose text DuckDB gives.
AppendValueAt Texts(const Column& column, const ArrayPtr& values, bool is_binary) {
  const ArrayPtr texts =
      values->type_id() == arrow::Type::STRING ? values : types::RenderText(values);
  const Kind kind = column.type.kind;
  if (!is_binary || column.type.IsString() || kind == Kind::kJson || kind == Kind::kNodeTree ||
      kind == Kind::kVoid || kind == Kind::kUnknown) {
    return Verbatim(texts);
  }
  switch (kind) {
    case Kind::kNumeric:
      return Verbatim(io::EncodeNumerics(*texts));
    case Kind::kUuid:
      return Varying(texts, AppendUuidBytes);
    case Kind::kChar:
      return Varying(texts,
                     [](auto text, std::string& out) { out += text.empty() ? '\0' : text[0]; });
    case Kind::kJsonb:
    case Kind::kJsonPath:
      return Varying(texts, [](auto text, std::string& out) { (out += kJsonbVersion) += text; });
    default:
      pg::Refuse(Str("sending {} in binary", Spelling(column.type)),
                 "cast it to text, or ask for the text format");
  }
}

AppendValueAt Arrays(const Column& column, const ArrayPtr& values, bool is_binary,
                     const Zone& zone) {
  Require(values->type_id() == arrow::Type::LIST, "an array comes as a list");
  const auto* lists = static_cast<const arrow::ListArray*>(values.get());
  const std::int64_t first = lists->value_offset(0);
  const pg::Type type = column.type.Element();
  const int first_index = column.type.FirstIndex();
  const ValueWriter elements(
      {column.name, type},
      lists->values()->Slice(first, lists->value_offset(lists->length()) - first), is_binary, zone);
  return [=](std::int64_t row, std::string& out) {
    const std::int64_t begin = lists->value_offset(row) - first;
    const std::int32_t count = lists->value_length(row);
    if (is_binary) {
      bool has_nulls = false;
      for (std::int64_t i = 0; i < count; ++i) has_nulls |= elements.IsNull(begin + i);
      // Dimensions, a flag and the type, and then each dimension's size and first index.
      const std::array<std::int32_t, 5> head = {count > 0 ? 1 : 0, has_nulls ? 1 : 0, type.oid(),
                                                count, first_index};
      for (std::size_t i = 0; i < (count > 0 ? 5 : 3); ++i) AppendInteger(out, head[i]);
      for (std::int64_t i = 0; i < count; ++i) elements.AppendField(begin + i, out);
      return;
    }
    std::vector<std::string> texts(count);
    std::vector<std::optional<std::string_view>> views(count);
    for (std::int64_t i = 0; i < count; ++i) {
      if (elements.IsNull(begin + i)) continue;
      elements.Append(begin + i, texts[i]);
      views[i] = texts[i];
    }
    out += pg::ArrayText(views, first_index);
  };
}

AppendValueAt ChooseWriter(const Column& column, const ArrayPtr& values, bool is_binary,
                           const Zone& zone) {
  if (column.is_text) return Texts(column, values, is_binary);
  if (column.type.is_array) return Arrays(column, values, is_binary, zone);
  switch (column.type.kind) {
    case Kind::kBool:
      return Booleans(values, is_binary);
    case Kind::kInt2:
      return Integers<std::int16_t>(values, arrow::int16(), is_binary);
    case Kind::kInt4:
      return Integers<std::int32_t>(values, arrow::int32(), is_binary);
    case Kind::kInt8:
      return Integers<std::int64_t>(values, arrow::int64(), is_binary);
    case Kind::kOid:
    case Kind::kXid:
    case Kind::kCid:
      return Integers<std::int64_t, std::int32_t>(values, arrow::int64(), is_binary);
    case Kind::kFloat4:
      return Floats<float, std::int32_t>(values, arrow::float32(), is_binary);
    case Kind::kFloat8:
      return Floats<double, std::int64_t>(values, arrow::float64(), is_binary);
    case Kind::kDate:
      return Dates(values, is_binary);
    case Kind::kTime:
      return Times(values, is_binary);
    case Kind::kTimestamp:
      return Timestamps(values, is_binary, nullptr);
    case Kind::kTimestampTz:
      return Timestamps(values, is_binary, &zone);
    case Kind::kInterval:
      return Intervals(column, values, is_binary);
    case Kind::kBytea:
      if (is_binary) return Verbatim(AsType(values, arrow::binary()));
      return Varying(AsType(values, arrow::binary()), [](auto bytes, std::string& out) {
        out.append("\\x").append(pg::HexDigits(bytes));
      });
    default:
      return Texts(column, values, is_binary);
  }
}

// Postgres's text cannot hold one, and clients would cut the value short there.
void RefuseNul(const Column& column, const arrow::Array& values) {
  if (values.type_id() != arrow::Type::STRING) return;
  const types::Strings texts(values);
  if (texts.bytes().find('\0') == std::string_view::npos) return;
  for (std::int64_t i = 0; i < texts.size(); ++i) {
    if (texts.IsNull(i) || texts[i].find('\0') == std::string_view::npos) continue;
    throw PgError("22021", Str("a value of {} holds a NUL character", column.name),
                  "replace it in the table, or leave the column out");
  }
}

}  // namespace

ValueWriter::ValueWriter(const Column& column, ArrayPtr values, bool is_binary, const Zone& zone)
    : values_(values->type_id() == arrow::Type::NA ? AsType(values, arrow::boolean())
                                                   : std::move(values)),
      valid_(values_->null_count() > 0 ? values_->null_bitmap_data() : nullptr),
      first_bit_(values_->offset()) {
  // DuckDB gives the constant NULL a type of its own choice.
  if (values_->null_count() == values_->length()) return;
  RefuseNul(column, *values_);
  append_ = ChooseWriter(column, values_, is_binary, zone);
}

void ValueWriter::AppendField(std::int64_t row, std::string& out) const {
  AppendInteger<std::int32_t>(out, -1);
  if (IsNull(row)) return;
  const std::size_t begin = out.size();
  append_(row, out);
  StoreLength(out, begin - 4, out.size() - begin);
}

}  // namespace lakekey::serve
