#include "sql/duckdb/simple_expression.h"

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/bitmap_generate.h>

#include <algorithm>
#include <utility>

#include "base/arrow_status.h"
#include "base/numbers.h"
#include "base/text.h"
#include "sql/duckdb/collation.h"
#include "sql/lexer.h"
#include "sql/postgres/keywords.h"
#include "types/batch.h"

namespace lakekey::sql {
namespace {

using arrow::Type;

template <typename Test>
std::shared_ptr<arrow::Buffer> BitsWhere(std::int64_t length, const Test& test) {
  const std::shared_ptr<arrow::Buffer> bits = Ok(arrow::AllocateEmptyBitmap(length));
  std::int64_t row = 0;
  arrow::internal::GenerateBitsUnrolled(bits->mutable_data(), 0, length,
                                        [&]() -> bool { return test(row++); });
  return bits;
}

std::shared_ptr<arrow::Buffer> ValidityOf(const arrow::Array& values) {
  if (values.null_count() == 0) return nullptr;
  return BitsWhere(values.length(), [&](std::int64_t row) { return values.IsValid(row); });
}

// NULL where `values` are.
template <typename Test>
ArrayPtr TestEach(const arrow::Array& values, const Test& test) {
  return std::make_shared<arrow::BooleanArray>(values.length(), BitsWhere(values.length(), test),
                                               ValidityOf(values));
}

template <typename Typed, typename Value>
ArrayPtr EqualTo(const arrow::Array& values, const Value& constant) {
  const auto& typed = static_cast<const Typed&>(values);
  return TestEach(values, [&](std::int64_t row) { return typed.GetView(row) == constant; });
}

bool HasTruth(const arrow::Array& flags, std::int64_t row, bool truth) {
  return flags.IsValid(row) && static_cast<const arrow::BooleanArray&>(flags).Value(row) == truth;
}

// One operand that is `decisive` decides: false for AND, and true for OR.
ArrayPtr Connect(const arrow::Array& a, const arrow::Array& b, bool decisive) {
  const auto is_decided = [&](std::int64_t row) {
    return HasTruth(a, row, decisive) || HasTruth(b, row, decisive);
  };
  return std::make_shared<arrow::BooleanArray>(
      a.length(), BitsWhere(a.length(), [&](auto row) { return is_decided(row) == decisive; }),
      BitsWhere(a.length(),
                [&](auto row) { return is_decided(row) || (a.IsValid(row) && b.IsValid(row)); }));
}

ArrayPtr OnlyWhere(const arrow::Array& condition, const arrow::Array& values) {
  // The bitmap shares the offset of the values.
  const std::int64_t offset = values.offset();
  const auto data = values.data()->Copy();
  data->buffers[0] = BitsWhere(offset + values.length(), [&](std::int64_t bit) {
    return bit >= offset && values.IsValid(bit - offset) && HasTruth(condition, bit - offset, true);
  });
  data->null_count = arrow::kUnknownNullCount;
  return arrow::MakeArray(data);
}

// `change` writes a text that is no longer than the given one, and returns its end.
template <typename Change>
ArrayPtr ChangeAscii(const arrow::Array& values, const Change& change) {
  if (values.type_id() != Type::STRING) return nullptr;
  const auto& texts = static_cast<const arrow::StringArray&>(values);
  const std::int64_t rows = texts.length();
  const std::shared_ptr<arrow::Buffer> ends = Ok(arrow::AllocateBuffer((rows + 1) * 4));
  const std::shared_ptr<arrow::Buffer> bytes =
      Ok(arrow::AllocateBuffer(texts.total_values_length()));
  auto* offsets = ends->mutable_data_as<std::int32_t>();
  char* const first = bytes->mutable_data_as<char>();
  char* out = first;
  offsets[0] = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    out = change(texts.GetView(row), out);
    offsets[row + 1] = static_cast<std::int32_t>(out - first);
  }
  unsigned char all_bits = 0;
  for (const char* at = first; at < out; ++at) all_bits |= static_cast<unsigned char>(*at);
  if (all_bits >= 0x80) return nullptr;
  return std::make_shared<arrow::StringArray>(rows, ends, bytes, ValidityOf(values));
}

ArrayPtr FlipCaseFrom(char letter_a, const arrow::Array& values) {
  return ChangeAscii(values, [letter_a](std::string_view text, char* out) {
    for (const char c : text)
      *out++ = static_cast<unsigned char>(c - letter_a) < 26 ? static_cast<char>(c ^ 0x20) : c;
    return out;
  });
}

char* CopyWithoutSpaces(std::string_view text, char* out) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return std::ranges::copy(text, out).out;
}

ArrayPtr StructField(const arrow::Array& values, const std::string& name) {
  if (values.type_id() != Type::STRUCT) return nullptr;
  const arrow::FieldVector& fields = values.type()->fields();
  const auto is_it = [&](const FieldPtr& field) { return EqualsIgnoreCase(field->name(), name); };
  if (std::ranges::count_if(fields, is_it) != 1) return nullptr;
  const auto at = static_cast<int>(std::ranges::find_if(fields, is_it) - fields.begin());
  return types::Decode(Ok(static_cast<const arrow::StructArray&>(values).GetFlattenedField(at)));
}

// The types that come back from DuckDB as they went in.
bool IsKeptByDuckDb(const arrow::Array& values) {
  const Type::type id = values.type_id();
  return arrow::is_integer(id) || id == Type::STRING || id == Type::BOOL || id == Type::DATE32;
}

}  // namespace

bool MayStandBare(const std::string& name) {
  // DuckDB reserves PostgreSQL's words, and some of its own.
  return DottedName({name}) == name &&
         postgres::KeywordOf(Lower(name)) == postgres::Keyword::kNone &&
         !IsAny(name, {"anti",        "asof",       "at",      "by",     "columns", "describe",
                       "generated",   "glob",       "lambda",  "map",    "pivot",   "pivot_longer",
                       "pivot_wider", "positional", "qualify", "semi",   "show",    "struct",
                       "summarize",   "try_cast",   "unpack",  "unpivot"});
}

// Whatever it does not expect sets `has_failed_`, and parsing then winds down.
class SimpleExpression::Parser : TokenCursor {
 public:
  Parser(std::span<const Token> tokens, std::span<const std::string> columns)
      : TokenCursor(tokens), columns_(columns) {}

  std::optional<SimpleExpression> Whole() {
    SimpleExpression all = Disjunction();
    return has_failed_ || !AtEnd() ? std::nullopt : std::optional(std::move(all));
  }

 private:
  void Expect(std::string_view phrase) { has_failed_ |= !Take(phrase); }

  static SimpleExpression Leaf(Kind kind, std::string text, std::int64_t number = 0) {
    SimpleExpression leaf(kind);
    leaf.text_ = std::move(text);
    leaf.number_ = number;
    return leaf;
  }

  static SimpleExpression NegatedIf(bool negates, SimpleExpression test) {
    return negates ? SimpleExpression(Kind::kNot, {std::move(test)}) : std::move(test);
  }

  SimpleExpression Disjunction() {
    SimpleExpression left = Conjunction();
    while (Take("OR")) left = SimpleExpression(Kind::kOr, {std::move(left), Conjunction()});
    return left;
  }

  SimpleExpression Conjunction() {
    SimpleExpression left = Condition();
    while (Take("AND")) left = SimpleExpression(Kind::kAnd, {std::move(left), Condition()});
    return left;
  }

  SimpleExpression Condition() {
    if (Take("NOT")) return NegatedIf(true, Condition());
    SimpleExpression value = Operand();
    if (const auto test = TakeOneOf({"IS NULL", "IS NOT NULL"}); !test.empty())
      return NegatedIf(test != "IS NULL", SimpleExpression(Kind::kIsNull, {std::move(value)}));
    // Each character of an operator is a token.
    const bool is_joined = Peek(1).space.empty();
    if (const auto sign = is_joined ? TakeOneOf({"=", "< >", "! ="}) : TakeOneOf({"="});
        !sign.empty())
      return NegatedIf(sign != "=", SimpleExpression(Kind::kEqual, {std::move(value), Constant()}));
    return value;
  }

  SimpleExpression Constant() {
    const Token& token = Advance();
    if (token.kind == TokenKind::kString) return Leaf(Kind::kText, token.value);
    if (token.Is("true") || token.Is("false")) return Leaf(Kind::kBoolean, "", token.Is("true"));
    const auto number = token.kind == TokenKind::kNumber ? ParseInteger(token.text) : std::nullopt;
    has_failed_ |= !number;
    return Leaf(Kind::kInteger, "", number.value_or(0));
  }

  SimpleExpression Bracketed() {
    SimpleExpression inner = Disjunction();
    Expect(")");
    return inner;
  }

  SimpleExpression Operand() {
    // No simple expression fails, so TRY changes none.
    if (TakeAny({"(", "TRY ("})) return Bracketed();
    for (const auto& [call, kind] :
         {std::pair{"lower (", Kind::kLower}, {"upper (", Kind::kUpper}, {"trim (", Kind::kTrim}}) {
      if (Take(call)) return SimpleExpression(kind, {Bracketed()});
    }
    if (Take("CASE WHEN")) {
      SimpleExpression condition = Disjunction();
      Expect("THEN");
      SimpleExpression choice(Kind::kWhen, {std::move(condition), Disjunction()});
      Expect("END");
      return choice;
    }
    if (SeesAny({"true", "false"})) return Constant();
    const auto column = FindName(columns_, Name());
    has_failed_ |= !column;
    SimpleExpression value =
        Leaf(Kind::kColumn, column ? columns_[*column] : "", static_cast<int>(column.value_or(0)));
    while (Take(".")) {
      value = SimpleExpression(Kind::kField, {std::move(value)});
      value.text_ = Name();
    }
    return value;
  }

  std::string Name() {
    const Token& token = Advance();
    has_failed_ |= token.kind != TokenKind::kQuotedName &&
                   (token.kind != TokenKind::kWord || !MayStandBare(token.value));
    return token.value;
  }

  std::span<const std::string> columns_;
  bool has_failed_ = false;
};

std::optional<SimpleExpression> SimpleExpression::Parse(const std::string& text,
                                                        std::span<const std::string> columns) {
  constexpr std::size_t kMaxTokens = 128;
  bool is_malformed = text.find('\0') != std::string::npos;
  const std::vector<Token> tokens =
      Tokenize(text, Dialect::kDuckDb, [&](auto&&... /*error*/) { is_malformed = true; });
  if (is_malformed || tokens.size() > kMaxTokens) return std::nullopt;
  return Parser(tokens, columns).Whole();
}

std::vector<std::size_t> SimpleExpression::Inputs() const {
  if (kind_ == Kind::kColumn) return {static_cast<std::size_t>(number_)};
  std::vector<std::size_t> inputs;
  for (const SimpleExpression& operand : operands_)
    std::ranges::copy(operand.Inputs(), std::back_inserter(inputs));
  return inputs;
}

ArrayPtr SimpleExpression::Evaluate(const arrow::RecordBatch& batch) const {
  ArrayPtr values = Values(batch);
  return values && IsKeptByDuckDb(*values) ? values : nullptr;
}

ArrayPtr SimpleExpression::Equals(const arrow::Array& values) const {
  const auto are = [&](Kind kind, Type::type id) {
    return kind_ == kind && values.type_id() == id;
  };
  if (are(Kind::kText, Type::STRING)) return EqualTo<arrow::StringArray>(values, text_);
  if (are(Kind::kBoolean, Type::BOOL)) return EqualTo<arrow::BooleanArray>(values, number_ != 0);
  if (are(Kind::kInteger, Type::INT32)) return EqualTo<arrow::Int32Array>(values, number_);
  if (are(Kind::kInteger, Type::INT64)) return EqualTo<arrow::Int64Array>(values, number_);
  return nullptr;
}

ArrayPtr SimpleExpression::Values(const arrow::RecordBatch& batch) const {
  const std::int64_t rows = batch.num_rows();
  if (kind_ == Kind::kBoolean) {
    return std::make_shared<arrow::BooleanArray>(
        rows, BitsWhere(rows, [&](std::int64_t /*row*/) { return number_ != 0; }));
  }
  if (kind_ == Kind::kColumn) {
    const int at = batch.schema()->GetFieldIndex(text_);
    if (at < 0 || AsCollated(batch.schema()->field(at))) return nullptr;
    return types::Decode(batch.column(at));
  }
  const ArrayPtr first = operands_.front().Values(batch);
  if (!first) return nullptr;
  switch (kind_) {
    case Kind::kField:
      return StructField(*first, text_);
    case Kind::kLower:
      return FlipCaseFrom('A', *first);
    case Kind::kUpper:
      return FlipCaseFrom('a', *first);
    case Kind::kTrim:
      return ChangeAscii(*first, CopyWithoutSpaces);
    case Kind::kEqual:
      return operands_.back().Equals(*first);
    case Kind::kIsNull:
      if (!IsKeptByDuckDb(*first) && first->type_id() != Type::TIMESTAMP) return nullptr;
      return std::make_shared<arrow::BooleanArray>(
          rows, BitsWhere(rows, [&](std::int64_t row) { return first->IsNull(row); }));
    default:
      break;
  }
  if (first->type_id() != Type::BOOL) return nullptr;
  if (kind_ == Kind::kNot) return EqualTo<arrow::BooleanArray>(*first, false);
  const ArrayPtr second = operands_.back().Evaluate(batch);
  if (!second) return nullptr;
  if (kind_ == Kind::kWhen) return OnlyWhere(*first, *second);
  return second->type_id() == Type::BOOL ? Connect(*first, *second, kind_ == Kind::kOr) : nullptr;
}

}  // namespace lakekey::sql
