#include "table/key_texts.h"

#include <arrow/array/array_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <numeric>

#include "base/arrow_status.h"
#include "base/context.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"
#include "keys/projection.h"
#include "types/batch.h"
#include "types/convert.h"
#include "types/memory_source.h"
#include "types/text/render.h"
#include "types/text/strings.h"

namespace lakekey::table {
namespace {

constexpr char kNullPart = '-';

// 1.50 is 1.5, and 2.0 is 2, whichever type holds them.
std::string_view WithoutTrailingZeros(std::string_view number) {
  if (Contains(number, ".") && number.find_first_of("eE") == std::string_view::npos) {
    number = number.substr(0, number.find_last_not_of('0') + 1);
    if (number.ends_with('.')) number.remove_suffix(1);
  }
  return number == "-0" ? "0" : number;
}

void AppendKeyPart(std::string_view part, std::string& text) {
  text += std::to_string(part.size());
  text += ':';
  text += part;
}

}  // namespace

void ForEachKeyText(std::span<const ArrayPtr> parts,
                    const std::function<void(std::int32_t, std::string_view)>& visit) {
  const std::vector<ArrayPtr> plain = Map(parts, types::Decode);
  const std::vector<ArrayPtr> rendered = Map(plain, types::RenderText);
  const auto values = Map(rendered, [](const ArrayPtr& part) { return types::Strings(*part); });
  const auto has_fraction = Map(plain, [](const ArrayPtr& part) {
    return arrow::is_floating(part->type_id()) || arrow::is_decimal(part->type_id());
  });
  std::string text;
  for (std::int32_t row = 0; row < parts.front()->length(); ++row) {
    text.clear();
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (values[i].IsNull(row)) {
        text += kNullPart;
      } else {
        AppendKeyPart(has_fraction[i] ? WithoutTrailingZeros(values[i][row]) : values[i][row],
                      text);
      }
    }
    if (text.size() > values.size()) visit(row, text);
  }
}

std::string JoinKeyText(const KeyTuple& parts) {
  std::string text;
  for (const auto& part : parts) part ? AppendKeyPart(*part, text) : text.push_back(kNullPart);
  return text;
}

KeyTuple SplitKeyText(std::string_view text) {
  KeyTuple parts;
  while (!text.empty()) {
    std::size_t end = 1;
    parts.emplace_back();
    if (text.front() != kNullPart) {
      const std::size_t colon = text.find(':');
      parts.back() = text.substr(colon + 1, ParseInteger(text.substr(0, colon)).value());
      end = colon + 1 + parts.back()->size();
    }
    text.remove_prefix(end);
  }
  return parts;
}

bool HasNullPart(std::string_view text) {
  return Contains(SplitKeyText(text), std::optional<std::string>());
}

ArrayPtr AsKeyOfType(const ArrayPtr& values, const TypePtr& type) {
  ArrayPtr plain = types::Decode(values);
  if (plain->type()->Equals(type)) return plain;
  try {
    return types::Decode(types::Convert(plain, type));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadInput && error.kind() != ErrorKind::kUnsupported) throw;
  }
  if (plain->length() <= 1) return Ok(arrow::MakeArrayOfNull(type, plain->length()));
  const std::int64_t half = plain->length() / 2;
  return Ok(arrow::Concatenate({AsKeyOfType(Ok(arrow::Concatenate({plain->Slice(0, half)})), type),
                                AsKeyOfType(Ok(arrow::Concatenate({plain->Slice(half)})), type)}));
}

std::vector<std::string> WithNullOnFailure(std::span<const std::string> parts,
                                           const std::vector<std::string>& columns) {
  return Map(parts, [&](const std::string& part) {
    return FindName(columns, part) ? part : Str("TRY({})", part);
  });
}

std::unique_ptr<types::RowSource> OpenPlainBatch(const BatchPtr& batch) {
  const std::vector<ArrayPtr> plain = Map(batch->columns(), types::Decode);
  arrow::FieldVector fields;
  for (int i = 0; i < batch->num_columns(); ++i)
    fields.push_back(arrow::field(batch->column_name(i), plain[i]->type()));
  const SchemaPtr schema = arrow::schema(fields);
  return types::OpenBatches("the rows", schema,
                            {arrow::RecordBatch::Make(schema, batch->num_rows(), plain)});
}

std::optional<std::vector<ArrayPtr>> EvaluateKey(const BatchPtr& batch,
                                                 std::span<const std::string> parts) {
  const std::vector<std::string> names = batch->schema()->field_names();
  std::vector<ArrayPtr> values;
  for (const std::string& part : parts) {
    const auto column = FindName(names, part);
    if (column) values.push_back(batch->column(static_cast<int>(*column)));
    // It is the name of a column that the batch lacks.
    if (!column && part.find_first_of("(.[:|+-*/ ") == std::string::npos) return std::nullopt;
  }
  if (values.size() == parts.size()) return values;

  const auto source = OpenPlainBatch(batch);
  const Context context({.threads = 1});
  std::optional<keys::Projection> key;
  try {
    key.emplace(context, *source, keys::Terms(parts));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUsage) throw;
    return std::nullopt;
  }
  std::vector<RowId> rows(batch->num_rows());
  std::iota(rows.begin(), rows.end(), 0);
  try {
    return key->Take(rows)->columns();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUsage) throw;
    key.emplace(context, *source, keys::Terms(WithNullOnFailure(parts, names)));
    return key->Take(rows)->columns();
  }
}

}  // namespace lakekey::table
