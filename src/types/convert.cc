#include "types/convert.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/type_traits.h>

#include <vector>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "types/layout.h"
#include "types/row_source.h"
#include "types/text/parse.h"
#include "types/text/render.h"
#include "types/text/strings.h"
#include "types/type_facts.h"
#include "types/type_hints.h"

namespace lakekey::types {
namespace {

using arrow::Type;

ArrayPtr ConvertPlain(const ArrayPtr& array, const TypePtr& type);

std::int64_t FirstValue(const arrow::Array& array) {
  std::int64_t position = 0;
  while (position < array.length() && array.IsNull(position)) ++position;
  return position;
}

[[noreturn]] void ThrowDoesNotFit(const ArrayPtr& array, std::int64_t position,
                                  const TypePtr& type) {
  const ArrayPtr text = RenderText(array->Slice(position, 1));
  throw ConversionError(
      position,
      Str("{}, of type {}, does not fit the type {}", QuoteValue(Strings(*text)[0]),
          array->type()->ToString(), type->ToString()),
      kFixValueHint);
}

// Whether Arrow's safe cast either keeps every value or fails. It rounds in silence from double to
// float, between floats and decimals, and from timestamps to dates and times.
bool CastIsExact(const arrow::DataType& from, const arrow::DataType& to) {
  const Type::type a = from.id();
  const Type::type b = to.id();
  if (arrow::is_decimal(b)) {
    const auto& wide = static_cast<const arrow::DecimalType&>(to);
    const int whole_digits = wide.precision() - wide.scale();
    if (arrow::is_integer(a)) return wide.scale() >= 0 && whole_digits >= IntegerDigits(from);
    if (!arrow::is_decimal(a)) return false;
    const auto& narrow = static_cast<const arrow::DecimalType&>(from);
    return wide.scale() >= narrow.scale() && whole_digits >= narrow.precision() - narrow.scale() &&
           to.byte_width() >= from.byte_width();
  }
  if (arrow::is_integer(a)) return arrow::is_integer(b) || b == Type::FLOAT || b == Type::DOUBLE;
  if (arrow::is_floating(a) && arrow::is_floating(b)) return to.byte_width() > from.byte_width();
  if (a == Type::FLOAT || a == Type::DOUBLE) return arrow::is_integer(b);
  return a == b && (a == Type::TIMESTAMP || a == Type::DURATION);
}

// Between the layouts of text and bytes, where a value may be of the wrong length or not UTF-8.
ArrayPtr CastBytes(const ArrayPtr& array, const TypePtr& type) {
  auto cast = arrow::compute::Cast(*array, type);
  if (!cast.status().IsInvalid()) return Ok(std::move(cast));
  for (std::int64_t i = 0; i < array->length(); ++i) {
    if (array->IsValid(i) && !arrow::compute::Cast(*array->Slice(i, 1), type).ok()) {
      ThrowDoesNotFit(array, i, type);
    }
  }
  ThrowStatus(cast.status(), {});
}

ArrayPtr ConvertStructs(const arrow::StructArray& structs, const TypePtr& type) {
  const std::vector<std::string> names = FieldNames(*type);
  std::vector<ArrayPtr> fields(names.size());
  for (int f = 0; f < structs.num_fields(); ++f) {
    const std::string& name = structs.type()->field(f)->name();
    // What lies under a NULL struct is arbitrary, and must not fail the conversion.
    const ArrayPtr values = Ok(structs.GetFlattenedField(f));
    const auto found = FindName(names, name);
    if (found && !fields[*found]) {
      try {
        fields[*found] = ConvertPlain(values, type->field(static_cast<int>(*found))->type());
      } catch (const ConversionError& error) {
        throw ConversionError(error.position(), error.message(), NestedHint(error.advice()));
      }
    } else if (const std::int64_t first = FirstValue(*values); first < values->length()) {
      throw ConversionError(first,
                            Str("the type {} has no field {}", type->ToString(), QuoteValue(name)),
                            "add the field to the type, or drop it from the values");
    }
  }
  for (int f = 0; f < type->num_fields(); ++f) {
    const arrow::Field& field = *type->field(f);
    if (!fields[f]) fields[f] = Ok(arrow::MakeArrayOfNull(field.type(), structs.length()));
    if (field.nullable() || fields[f]->null_count() == 0) continue;
    for (std::int64_t i = 0; i < structs.length(); ++i) {
      if (structs.IsValid(i) && fields[f]->IsNull(i)) {
        throw ConversionError(i, Str("the field {} cannot be NULL", QuoteValue(field.name())),
                              kFixValueHint);
      }
    }
  }
  return MakeStructs(type, structs.length(), fields, ValidityOf(structs));
}

ArrayPtr ConvertLists(const arrow::Array& array, const TypePtr& type) {
  FlatLists lists = Flatten(array);
  const arrow::Field& element = *type->field(0);
  try {
    if (type->id() == Type::MAP) {
      // Writers disagree on what a map's two fields are called, so they pair by position.
      const auto& entries = static_cast<const arrow::StructArray&>(*lists.values);
      const ArrayPtr keys = ConvertPlain(entries.field(0), element.type()->field(0)->type());
      const ArrayPtr items = ConvertPlain(entries.field(1), element.type()->field(1)->type());
      lists.values = MakeMapEntries(element.type(), keys, items);
    } else {
      lists.values = ConvertPlain(lists.values, element.type());
      for (std::int64_t i = 0; !element.nullable() && lists.values->null_count() > 0; ++i) {
        if (lists.values->IsNull(i))
          throw ConversionError(i, "the list cannot hold NULL", kFixValueHint);
      }
    }
  } catch (const ConversionError& error) {
    throw ConversionError(lists.ListOf(error.position()), error.message(),
                          NestedHint(error.advice()));
  }
  return MakeLists(type, std::move(lists), ValidityOf(array));
}

ArrayPtr EncodeDictionary(const ArrayPtr& array, const TypePtr& type) {
  const TypePtr& plain = static_cast<const arrow::DictionaryType&>(*type).value_type();
  NeedArrowKernels();
  const auto encoded = Ok(arrow::compute::DictionaryEncode(ConvertPlain(array, plain)));
  auto cast = arrow::compute::Cast(*encoded.make_array(), type);
  if (cast.ok()) return *cast;
  throw ConversionError(0, Str("the type {} cannot hold so many values", type->ToString()),
                        kFixValueHint);
}

// The result has exactly `type`, and so is never a dictionary in its place.
ArrayPtr ConvertPlain(const ArrayPtr& array, const TypePtr& type) {
  const arrow::DataType& from = *array->type();
  if (from.Equals(*type)) return array;
  if (array->null_count() == array->length()) {
    return Ok(arrow::MakeArrayOfNull(type, array->length()));
  }
  if (const ArrayPtr plain = PlainValues(array); plain != array) return ConvertPlain(plain, type);
  if (type->id() == Type::DICTIONARY) return EncodeDictionary(array, type);

  if ((IsText(from) || IsBytes(from)) && (IsText(*type) || IsBytes(*type))) {
    return CastBytes(array, type);
  }
  if (IsText(from) || IsText(*type))
    return ParseText(RenderText(array), type, {.strictness = Strictness::kAmount});
  if (from.id() == Type::EXTENSION) {
    return ConvertPlain(static_cast<const arrow::ExtensionArray&>(*array).storage(), type);
  }
  if (type->id() == Type::EXTENSION) {
    const TypePtr& storage = static_cast<const arrow::ExtensionType&>(*type).storage_type();
    return arrow::ExtensionType::WrapArray(type, ConvertPlain(array, storage));
  }
  if (from.id() == Type::STRUCT && type->id() == Type::STRUCT) {
    return ConvertStructs(static_cast<const arrow::StructArray&>(*array), type);
  }
  if ((IsList(from) && IsList(*type)) || (from.id() == Type::MAP && type->id() == Type::MAP)) {
    return ConvertLists(*array, type);
  }
  if (CastIsExact(from, *type)) {
    if (auto cast = arrow::compute::Cast(*array, type); cast.ok()) return *cast;
  }
  const bool number_as_time = IsNumber(from) && arrow::is_temporal(type->id());
  if (IsBytes(from) || IsBytes(*type) || number_as_time) {
    ThrowDoesNotFit(array, FirstValue(*array), type);
  }
  // Text shows every digit, and the parser refuses to drop one and says where.
  return ParseText(RenderText(array), type, {});
}

}  // namespace

void ThrowAtRow(const SourceFile& file, std::int64_t row, std::string_view column,
                const ConversionError& error) {
  throw RowError(
      row,
      Str("{} row {}, column \"{}\": {}", file.name, row - file.first + 1, column, error.what()),
      NamingColumn(error.advice(), column));
}

ArrayPtr Convert(const ArrayPtr& array, const TypePtr& type) {
  if (array->type_id() == Type::DICTIONARY &&
      static_cast<const arrow::DictionaryType&>(*array->type()).value_type()->Equals(*type)) {
    return array;
  }
  return ConvertPlain(array, type);
}

}  // namespace lakekey::types
