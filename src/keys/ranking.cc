#include "keys/ranking.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "types/convert.h"

namespace lakekey::keys {
namespace {

// Takes `word` off the end of `text`, if it stands there after a space.
bool TakeLastWord(std::string_view& text, std::string_view word) {
  const std::size_t space = text.find_last_of(" \t\r\n");
  if (space == std::string_view::npos || !EqualsIgnoreCase(text.substr(space + 1), word)) {
    return false;
  }
  text = Trim(text.substr(0, space));
  return true;
}

Direction TakeDirection(std::string_view& text) {
  Direction direction{.nulls_first = false};
  std::string_view rest = text;
  const bool first = TakeLastWord(rest, "first");
  if ((first || TakeLastWord(rest, "last")) && TakeLastWord(rest, "nulls")) {
    direction.nulls_first = first;
    text = rest;
  }
  direction.descending = TakeLastWord(text, "desc");
  if (!direction.descending) TakeLastWord(text, "asc");
  return direction;
}

}  // namespace

Ranking::Ranking(const Rule& rule) {
  if (!rule.latest.empty() && !rule.order_by.empty()) {
    throw Error(ErrorKind::kUsage, "--latest and --order-by both give an order",
                "use one of them: --latest c,d means --order-by 'c desc, d desc'");
  }
  if (!rule.prefer.empty()) {
    const std::size_t equals = rule.prefer.find('=');
    if (equals != std::string::npos) preferred_ = SplitList(rule.prefer.substr(equals + 1));
    if (equals == 0 || preferred_.empty()) {
      throw Error(ErrorKind::kUsage, Str("cannot read --prefer \"{}\"", rule.prefer),
                  "give a column and its values, best first: --prefer source=crm,erp");
    }
    for (std::string& value : preferred_) value = Unquote(value);
    preferred_met_ = std::vector<std::atomic<bool>>(preferred_.size());
    terms_.push_back({std::string(Trim(rule.prefer.substr(0, equals))), types::View::kWritten});
    directions_.emplace_back();
  }
  for (const std::string& item : SplitList(rule.latest + rule.order_by)) {
    std::string_view text = item;
    Direction direction = TakeDirection(text);
    if (text.empty() || (!rule.latest.empty() && text != item)) {
      throw Error(ErrorKind::kUsage,
                  Str("cannot read the order \"{}\"", rule.latest + rule.order_by),
                  "write --latest c,d, or with directions --order-by 'c desc, d nulls first'");
    }
    direction.descending |= !rule.latest.empty();
    terms_.push_back({std::string(text), types::View::kOrdered});
    directions_.push_back(direction);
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
    throw Error(ErrorKind::kUsage, Str("--prefer {}: {}", fields.front()->name(), error.what()),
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
    context.Warn(Str("--prefer lists \"{}\", but no row of a repeated key has that {}",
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
