#include "apply/given_keys.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/type.h>
#include <arrow/util/utf8.h>

#include <algorithm>
#include <array>
#include <utility>

#include "apply/examples.h"
#include "base/arrow_status.h"
#include "base/csv_record.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "index/declarations.h"
#include "index/key_parts.h"
#include "io/input.h"
#include "keys/computed_source.h"
#include "keys/nulls.h"
#include "keys/ranking.h"
#include "table/key_texts.h"
#include "types/batch.h"
#include "types/convert.h"
#include "types/memory_source.h"
#include "types/text/parse.h"
#include "types/text/strings.h"
#include "types/type_facts.h"
#include "types/type_names.h"

namespace lakekey::apply {
namespace {

constexpr const char* kPassesFilter = "_lakekey_passes_filter";

std::shared_ptr<const types::RowSource> WithTrue(const Context& context,
                                                 std::shared_ptr<const types::RowSource> source) {
  const ArrayPtr value = Ok(arrow::MakeArrayFromScalar(arrow::BooleanScalar(true), 1));
  return keys::WithColumns(context, std::move(source), {{kPassesFilter, keys::Constant(value)}});
}

std::vector<KeyTuple> SplitKeyValues(const std::vector<std::string>& values, std::size_t parts) {
  return Map(values, [&](const std::string& value) {
    if (parts == 1) return KeyTuple{value};
    std::string_view rest = value;
    const auto tuple = TakeCsvRecord(rest);
    if (tuple && rest.empty()) return *tuple;
    throw Error(ErrorKind::kUsage,
                Str("the key {} is not one CSV record", types::QuoteValue(value)),
                R"(put a part that has a comma, quote or newline in quotes: 7,"a ""b"", c")");
  });
}

ArrayPtr ParseKeyPart(const std::vector<KeyTuple>& tuples, int part, const arrow::Field& field) {
  const auto refuse = [&](std::string_view why) {
    return Error(ErrorKind::kBadInput, Str("a key cannot be a value of {}: {}", field.name(), why),
                 Msg("give values of the type {} as `lakekey cat` prints them, or choose other "
                     "columns with `--key`",
                     types::SqlTypeName(*field.type())));
  };
  arrow::util::InitializeUTF8();
  const bool may_be_blank = types::IsText(*field.type()) || types::IsBytes(*field.type());
  types::StringsBuilder texts(std::ssize(tuples));
  for (const KeyTuple& tuple : tuples) {
    const std::optional<std::string>& text = tuple[part];
    if (text && !arrow::util::ValidateUTF8(*text)) throw refuse("it is not UTF-8");
    if (text && !may_be_blank && types::TrimValue(*text).empty()) throw refuse("it is empty");
    text ? texts.Append(*text) : texts.AppendNull();
  }
  try {
    return types::ParseText(texts.Finish(), field.type(),
                            {.strictness = types::Strictness::kAmount});
  } catch (const types::ConversionError& error) {
    throw refuse(error.what());
  }
}

// A part such as lower(trim(email)) has only values that those functions leave as they are, so
// Ann@example.com can only mean ann@example.com. Any other expression may change a value twice.
ArrayPtr Normalized(const ArrayPtr& values, std::string_view part) {
  constexpr std::array<std::string_view, 5> kFunctions = {"lower", "upper", "trim", "ltrim",
                                                          "rtrim"};
  std::string calls;
  std::size_t depth = 0;
  for (; Contains(part, "(") && part.ends_with(')'); ++depth) {
    const std::size_t open = part.find('(');
    const std::string function = Lower(Trim(part.substr(0, open)));
    if (!Contains(kFunctions, function)) return values;
    calls += function + "(";
    part = Trim(part.substr(open + 1, part.size() - open - 2));
  }
  const auto is_of_name = [](char c) {
    return IsLetter(static_cast<unsigned char>(c)) || IsDigit(c) || c == '_' || c == '.';
  };
  const bool is_quoted = part.starts_with('"') && part.find('"', 1) == part.size() - 1;
  if (depth == 0 || values->length() == 0 || !(is_quoted || std::ranges::all_of(part, is_of_name)))
    return values;
  const BatchPtr batch =
      arrow::RecordBatch::Make(arrow::schema({{"v", values->type()}}), values->length(), {values});
  const std::string expression = Str("{}v{}", calls, std::string(depth, ')'));
  return types::Convert(types::Decode(table::EvaluateKey(batch, {&expression, 1}).value().front()),
                        values->type());
}

std::unique_ptr<types::RowSource> OpenKeyTuples(const std::vector<KeyTuple>& tuples,
                                                const SchemaPtr& key) {
  for (const KeyTuple& tuple : tuples) {
    if (std::ssize(tuple) == key->num_fields()) continue;
    const auto shown = Map(tuple, [](const auto& part) { return part.value_or(""); });
    throw Error(
        ErrorKind::kUsage,
        Str("{} has {}, but the key ({}) has {}", types::QuoteValue(Join(shown, ",")),
            Counted(std::ssize(tuple), "part"), Join(key->field_names()), key->num_fields()),
        "give each key as one CSV record, such as 7,a, or in Python as one tuple in a list");
  }
  std::vector<ArrayPtr> columns;
  for (int part = 0; part < key->num_fields(); ++part) {
    const arrow::Field& field = *key->field(part);
    columns.push_back(Normalized(ParseKeyPart(tuples, part, field), field.name()));
  }
  return types::OpenBatches("the keys", key,
                            {arrow::RecordBatch::Make(key, std::ssize(tuples), columns)});
}

// What to read of a source of keys. Columns without names pair with the key's by position.
std::vector<std::string> KeyTermsIn(const types::RowSource& source, const TextOptions& text,
                                    const table::Definition& table,
                                    const std::vector<std::string>& parts) {
  const std::vector<std::string>& columns = source.column_names();
  if (text.no_header && text.names.empty() && columns.size() == parts.size()) return columns;
  for (const std::string& part : parts) {
    if (FindName(columns, part) || !Contains(table.column_names(), part)) continue;
    throw Error(ErrorKind::kBadInput,
                Str("{} has no column {}, only {}", source.name(), part, Join(columns)),
                Msg("name its columns as the key's. For text without a header, add `--no-header`"));
  }
  return parts;
}

}  // namespace

ChosenKey ChooseKey(const table::Definition& table, const std::vector<std::string>& named) {
  const index::Declarations declared = index::ReadDeclarations(table, !named.empty());
  const std::vector<UniqueKey>& unique = declared.unique_keys;
  if (named.empty()) {
    if (declared.any_key()) return {declared.any_key()->columns};
    if (declared.history) return {declared.history->columns};
    if (unique.size() == 1) return {unique.front().columns, unique.front().where};
    throw Error(ErrorKind::kUsage,
                Str("{} declares no {}key", table.path(), unique.empty() ? "" : "primary "),
                Msg("name the columns with `--key`, or declare them with `lakekey key add`"));
  }
  ChosenKey chosen;
  for (const std::string& name : named) {
    const auto column = index::AsColumns(table, {name});
    const std::string& part = column ? column->front() : name;
    if (Contains(chosen.parts, part))
      throw Error(ErrorKind::kUsage, Str("the key has {} twice", part), "name each part once");
    chosen.parts.push_back(part);
  }
  const auto is_named = [&](const std::vector<std::string>& parts) {
    return index::AreSameParts(parts, chosen.parts);
  };
  const auto spell_as = [&](const std::vector<std::string>& parts) {
    for (std::string& part : chosen.parts) {
      part = *std::ranges::find_if(
          parts, [&](const auto& own) { return index::AreSameParts({&own, 1}, {&part, 1}); });
    }
  };
  if (declared.any_key() && is_named(declared.any_key()->columns)) {
    spell_as(declared.any_key()->columns);
    return chosen;
  }
  std::vector<std::string> filters;
  for (const UniqueKey& key : unique) {
    if (!is_named(key.columns)) continue;
    spell_as(key.columns);
    if (key.where.empty()) return chosen;
    filters.push_back(key.where);
  }
  chosen.where = filters.size() > 1 ? Str("({})", Join(filters, ") OR (")) : Join(filters);
  return chosen;
}

GivenKeys::GivenKeys(const Context& context, const table::Snapshot& table, const Keys& keys)
    : context_(context),
      key_(ChooseKey(*table.definition(), keys.key)),
      matches_nulls_(keys.null_keys == NullKeys::kGroup) {
  const bool has_source = !keys.source.path.empty() || keys.source.stream != nullptr;
  const int ways = int{has_source} + int{keys.tuples.has_value()} + int{!keys.values.empty()};
  RefuseIf(ways == 0, "no keys are given", "give their values, or a source of them with `--keys`");
  RefuseIf(ways > 1, "there are both values and `--keys`", "give one or the other");

  const table::TableSource no_rows(context, table.definition(), {});
  arrow::FieldVector fields =
      keys::Projection(context, no_rows, keys::Terms(key_.parts)).schema()->fields();
  keys::RequireComparable(fields, "a key");
  for (std::size_t i = 0; i < fields.size(); ++i)
    fields[i] = arrow::field(key_.parts[i], fields[i]->type());
  const SchemaPtr schema = arrow::schema(fields);

  std::vector<std::string> names = key_.parts;
  if (!has_source) {
    source_ = keys.tuples ? OpenKeyTuples(*keys.tuples, schema)
                          : OpenKeyTuples(SplitKeyValues(keys.values, fields.size()), schema);
  } else if (const io::Input input = io::OpenInput(context, keys.source); input.IsBlank()) {
    source_ = OpenKeyTuples({}, schema);
  } else {
    source_ = input.rows;
    names = KeyTermsIn(*source_, keys.source.text, *table.definition(), key_.parts);
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    // As a key, an expression sees text as it is written.
    const bool is_column = FindName(source_->column_names(), names[i]).has_value();
    terms_.push_back(
        {names[i], is_column ? types::View::kStoredKey : types::View::kWritten, fields[i]->type()});
  }
  values_ = std::make_unique<keys::Projection>(context, *source_, terms_);
  rows_ = source_->LiveRows();
  if (keys.null_keys == NullKeys::kReject) {
    RowSet others = rows_.Copy();
    RejectNullKeys(*values_, keys::TakeNulls(*values_, others, false),
                   Msg("to pass over such keys, leave out `--null-keys`"));
  }
}

index::FoundKeys GivenKeys::Find(const table::SnapshotPtr& table,
                                 const index::MatchVisitor& visit) const {
  RowSet sought = rows_.Copy();
  const RowSet nulls =
      matches_nulls_ ? RowSet(sought.size()) : keys::TakeNulls(*values_, sought, false);
  // A rival may have widened a type since the keys were read.
  const table::TableSource no_rows(context_, table->definition(), {});
  const keys::Projection types(context_, no_rows, keys::Terms(key_.parts));
  std::vector<keys::Term> terms = terms_;
  for (std::size_t i = 0; i < terms.size(); ++i)
    terms[i].type = types.schema()->fields()[i]->type();

  const table::Definition& definition = *table->definition();
  const index::Declarations declared = index::ReadDeclarations(definition, true);
  const auto unique = std::ranges::find_if(declared.unique_keys, [&](const UniqueKey& key) {
    return key.where == key_.where && std::ranges::is_permutation(key.columns, key_.parts);
  });
  // The index of a further key knows no NULL.
  const bool is_further = unique != declared.unique_keys.end() && !matches_nulls_;
  index::FoundKeys found;
  if (is_further || key_.where.empty()) {
    index::KeyIndex index = is_further ? index::KeyIndex::OfUniqueKey(context_, table, *unique)
                                       : index::KeyIndex(context_, table, key_.parts);
    const std::vector<std::string> parts =
        index::FilteredParts(definition, {key_.parts, key_.where});
    // A filter may be a part of its own, which is true.
    terms.push_back({kPassesFilter});
    const auto source = parts.size() == key_.parts.size() ? source_ : WithTrue(context_, source_);
    const std::vector<keys::Term> in_order = Map(index.columns(), [&](const std::string& part) {
      return terms.at(std::ranges::find(parts, part) - parts.begin());
    });
    found = index::LookUpKeys(context_, index, {context_, *source, in_order}, sought, visit);
  } else {
    const table::TableSource stored(context_, *table);
    const RowSet rows = keys::RowsWhere(context_, stored, stored.LiveRows(), key_.where);
    found = index::ScanForKeys(context_, {context_, stored, keys::Terms(key_.parts)}, rows,
                               {context_, *source_, terms}, sought, visit);
  }
  found.missing.AddAll(nulls);
  found.missing_keys += nulls.Count();
  return found;
}

}  // namespace lakekey::apply
