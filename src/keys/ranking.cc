#include "keys/ranking.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "types/convert.h"

namespace lakekey::keys {

Ranking::Ranking(const Rule& rule) {
  if (rule.prefer) {
    preferred_ = rule.prefer->values;
    RefuseIf(preferred_.empty(), "the rule prefers no value", "list the values, best first");
    preferred_met_ = std::vector<std::atomic<bool>>(preferred_.size());
    terms_.push_back({rule.prefer->column, types::View::kWritten});
    directions_.emplace_back();
  }
  for (const OrderTerm& term : rule.order) {
    terms_.push_back({term.expression, types::View::kOrdered});
    directions_.push_back({term.descending, term.nulls_first});
  }
}

void Ranking::Bind(std::span<const FieldPtr> fields) {
  RequireComparable(fields, "an order");
  if (preferred_.empty()) return;
  arrow::StringBuilder builder;
  Ok(builder.AppendValues(preferred_));
  try {
    TypePtr type = fields.front()->type();
    if (type->id() == arrow::Type::DICTIONARY) {
      type = static_cast<const arrow::DictionaryType&>(*type).value_type();
    }
    if (type->id() == arrow::Type::NA) type = arrow::utf8();
    const ArrayPtr values = types::Convert(Ok(builder.Finish()), type);
    preferred_bytes_ = EncodedRows({&values, 1}, values->length());
  } catch (const types::ConversionError& error) {
    throw Error(ErrorKind::kUsage, Msg("`--prefer` {}: {}", fields.front()->name(), error.what()),
                "list values of that column's type");
  }
}

EncodedRows Ranking::Encode(std::span<const ArrayPtr> values, std::int64_t rows) const {
  if (empty()) return {};
  if (preferred_.empty()) return {values, rows, directions_};
  const EncodedRows candidates(values.first(1), rows);
  arrow::UInt32Builder ranks;
  Ok(ranks.Reserve(rows));
  for (std::int64_t i = 0; i < rows; ++i) {
    std::uint32_t rank = 0;
    while (rank < preferred_.size() && preferred_bytes_[rank] != candidates[i]) ++rank;
    if (rank < preferred_.size() && !preferred_met_[rank]) preferred_met_[rank] = true;
    ranks.UnsafeAppend(rank);
  }
  std::vector<ArrayPtr> ranked(values.begin(), values.end());
  ranked.front() = Ok(ranks.Finish());
  return {ranked, rows, directions_};
}

std::string Ranking::DescribeDirections() const {
  std::string text;
  for (const std::string& value : preferred_) text += Quote(value, '\'') + ",";
  for (const Direction& direction : directions_) {
    text += Str(" {} nulls {}", direction.descending ? "desc" : "asc",
                direction.nulls_first ? "first" : "last");
  }
  return text;
}

void Ranking::WarnOfUnmetPreferences(const Context& context) const {
  for (std::size_t i = 0; i < preferred_.size(); ++i) {
    if (preferred_met_[i]) continue;
    context.Warn(Msg("`--prefer` lists \"{}\", but no row of a repeated key has that {}",
                     preferred_[i], terms_.front().text));
  }
}

void RequireComparable(std::span<const FieldPtr> fields, std::string_view role) {
  for (const FieldPtr& field : fields) {
    if (const std::string why = WhyIncomparable(*field); !why.empty()) {
      throw Error(ErrorKind::kUsage, Str("\"{}\" cannot be {}: {}", field->name(), role, why),
                  "use another column, or an expression that takes a plain value from this one");
    }
  }
}

}  // namespace lakekey::keys
