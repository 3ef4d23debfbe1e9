#include "commands/diff/columns.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "index/declarations.h"
#include "keys/ranking.h"
#include "types/convert.h"
#include "types/text/json.h"
#include "types/type_facts.h"
#include "types/type_names.h"

namespace lakekey::diff {
namespace {

using types::View;

const table::Field& FieldOf(const io::Input& table, const std::string& name) {
  const table::Definition& definition = *table.snapshot->definition();
  return definition.columns()[*FindName(definition.column_names(), name)];
}

// For each of B's columns, A's name or "". Renames come first, then field ids, and then names.
std::vector<std::string> MatchNames(const Both<io::Input>& inputs, bool are_versions,
                                    const DiffOptions& options) {
  const types::RowSource& a = *inputs[kBefore].rows;
  const types::RowSource& b = *inputs[kAfter].rows;
  std::vector<std::string> matched(b.column_names().size());
  for (const auto& [old_name, new_name] : options.renames) {
    const std::string& before = a.column_names()[RequireName(a.column_names(), old_name, a.name())];
    std::string& slot = matched[RequireName(b.column_names(), new_name, b.name())];
    RefuseIf(!slot.empty() || Contains(matched, before), "`--rename` has a column twice",
             "pair each column once");
    slot = before;
  }
  const auto match = [&](const auto& is_same) {
    for (std::size_t i = 0; i < matched.size(); ++i) {
      for (const std::string& name : a.column_names()) {
        if (matched[i].empty() && is_same(name, b.column_names()[i]) && !Contains(matched, name))
          matched[i] = name;
      }
    }
  };
  if (are_versions) {
    match([&](const std::string& before, const std::string& after) {
      return FieldOf(inputs[kBefore], before).physical_name ==
             FieldOf(inputs[kAfter], after).physical_name;
    });
  }
  match(std::equal_to());
  match(EqualsIgnoreCase);
  return matched;
}

bool IsStoredAlike(const table::Field& before, const table::Field& after) {
  return before.physical_name == after.physical_name &&
         (before.children.empty() || before.type->Equals(after.type)) &&
         std::ranges::equal(before.children, after.children, IsStoredAlike);
}

std::vector<std::string> DeclaredKeyOf(const io::Input& input) {
  if (!input.snapshot) return {};
  const index::Declarations declared = index::ReadDeclarations(*input.snapshot->definition());
  if (declared.any_key()) return declared.any_key()->columns;
  if (declared.history) {
    std::vector<std::string> version = declared.history->columns;
    version.push_back(declared.history->from);
    return version;
  }
  const auto whole = std::ranges::find(declared.unique_keys, "", &UniqueKey::where);
  return whole == declared.unique_keys.end() ? std::vector<std::string>() : whole->columns;
}

TypePtr PlainType(const TypePtr& type) {
  return type->id() == arrow::Type::DICTIONARY
             ? static_cast<const arrow::DictionaryType&>(*type).value_type()
             : type;
}

// For two typed sides. Where no type holds both, text is parsed as the other, and else B as A.
TypePtr TypeToCompare(const TypePtr& a, const TypePtr& b) {
  const auto is_short_float = [](const TypePtr& one, const TypePtr& other) {
    return one->id() == arrow::Type::FLOAT && arrow::is_decimal(other->id());
  };
  // The float 0.1 is not the double 0.1.
  if (is_short_float(a, b) || is_short_float(b, a)) return arrow::float32();
  if (const TypePtr common = types::CommonType(a, b)) return common;
  return types::IsText(*a) ? b : a;
}

// Finds the types of all terms at once, since that takes a pass over a text file.
class Typer {
 public:
  Typer(const Context& context, const Both<io::Input>& inputs, const Columns& columns)
      : context_(context), inputs_(inputs) {
    const bool has_typed_side = !IsTextFile(kBefore) || !IsTextFile(kAfter);
    for (const std::size_t side : kSides) {
      std::vector<keys::Term> terms = columns.AllTerms(side);
      for (std::size_t i = 0; i < terms.size(); ++i) {
        const bool is_key = i < columns.key_size;
        if (is_key || has_typed_side) terms[i].view = View::kWritten;
      }
      const auto fields = keys::Projection(context, *inputs[side].rows, terms).schema()->fields();
      auto next = fields.begin();
      for (const ColumnPair& pair : columns.pairs)
        fields_[side].push_back(pair.terms[side].text.empty() ? nullptr : *next++);
      keys::RequireComparable(std::span(fields).first(columns.key_size), "a key");
    }
  }

  // Keys are read in one type. Numbers beside text become text, so that 007 is never 7.
  void SetKeyType(std::size_t index, ColumnPair& pair) const {
    Both<TypePtr> found = TypesAt(index);
    for (const std::size_t side : kSides) {
      pair.terms[side].view = View::kWritten;
      RefuseMixedKey(index, side, pair);
      const TypePtr& other = found[1 - side];
      if (!IsWritten(side, found[side]) || !arrow::is_integer(other->id())) continue;
      const TypePtr type = FieldFor(side, {pair.terms[side].text, View::kStoredKey})->type();
      if (!types::IsNumber(*type)) continue;
      found[side] = type;
      pair.terms[side].view = View::kStoredKey;
    }
    const auto is_code = [&](std::size_t side) {
      return types::IsText(*found[side]) && arrow::is_integer(found[1 - side]->id());
    };
    pair.type = is_code(kBefore) || is_code(kAfter) ? arrow::utf8() : Choose(found);
    for (const std::size_t side : kSides) {
      if (!fields_[side][index]->type()->Equals(pair.type)) pair.terms[side].type = pair.type;
    }
  }

  void SetType(std::size_t index, ColumnPair& pair) const {
    Both<TypePtr> found = TypesAt(index);
    const bool has_text = IsWritten(kBefore, found[kBefore]) || IsWritten(kAfter, found[kAfter]);
    const bool are_text_files = IsTextFile(kBefore) && IsTextFile(kAfter);
    for (const std::size_t side : kSides) {
      if (pair.terms[side].text.empty()) continue;
      if (has_text && IsTextFile(side)) {
        pair.terms[side].view = View::kWritten;
        // What --types states holds in every view.
        const FieldPtr field =
            are_text_files ? FieldFor(side, pair.terms[side]) : fields_[side][index];
        found[side] = field->type();
        pair.is_written[side] = types::IsText(*found[side]);
        pair.is_json[side] = types::IsMarkedAsJson(*field);
      }
      if (fields_[side][index]->type()->id() == arrow::Type::DICTIONARY)
        pair.terms[side].type = found[side];
    }
    pair.type = Choose(found);
  }

  // Only its whole column tells what 02/03/2024 or 1,234 is. So where a text file's column is not
  // plainly of the other side's type, its reader converts it, if every value fits.
  void SettleSpellings(std::size_t side, std::span<ColumnPair> pairs) const {
    std::vector<ColumnPair*> parsed;
    for (ColumnPair& pair : pairs) {
      const bool has_spellings = types::IsNumber(*pair.type) || arrow::is_temporal(pair.type->id());
      if (pair.is_written[side] && has_spellings) parsed.push_back(&pair);
    }
    if (parsed.empty()) return;
    const types::RowSource& source = *inputs_[side].rows;
    const keys::Projection inferred(context_, source, Map(parsed, [&](const ColumnPair* pair) {
                                      return keys::Term{pair->terms[side].text};
                                    }));
    auto field = inferred.schema()->fields().begin();
    for (ColumnPair* pair : parsed) {
      if (!types::IsText(*(*field++)->type())) continue;
      const keys::Term typed{pair->terms[side].text, View::kStored, pair->type};
      try {
        keys::Projection(context_, source, {typed})
            .ForEach(source.LiveRows(), "trying a type", [](const BatchPtr&, RowIds) {});
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kBadInput) throw;
        continue;
      }
      pair->terms[side] = typed;
      pair->is_written[side] = false;
    }
  }

  Both<TypePtr> TypesAt(std::size_t index) const {
    const auto type = [&](std::size_t side) {
      return fields_[side][index] ? PlainType(fields_[side][index]->type()) : arrow::null();
    };
    return {type(kBefore), type(kAfter)};
  }
  bool IsTextFile(std::size_t side) const { return format::IsText(inputs_[side].format); }

 private:
  bool IsWritten(std::size_t side, const TypePtr& type) const {
    return IsTextFile(side) && types::IsText(*type);
  }
  FieldPtr FieldFor(std::size_t side, const keys::Term& term) const {
    return keys::Projection(context_, *inputs_[side].rows, {term}).schema()->field(0);
  }
  // Its strings keep their quotes, and so would match no key of a side that has none.
  void RefuseMixedKey(std::size_t index, std::size_t side, const ColumnPair& pair) const {
    if (!types::IsMarkedAsJson(*fields_[side][index]) || !IsTextFile(1 - side) ||
        types::IsMarkedAsJson(*fields_[1 - side][index]) ||
        !types::IsMarkedAsJson(*FieldFor(side, {pair.terms[side].text}))) {
      return;
    }
    throw Error(
        ErrorKind::kUnsupported,
        Str("{} has JSON values of several kinds in the key {}, and the other side does not",
            inputs_[side].rows->name(), pair.name),
        "write all of its values as strings");
  }
  TypePtr Choose(const Both<TypePtr>& found) const {
    for (const std::size_t side : kSides) {
      const TypePtr& other = found[1 - side];
      if (IsWritten(side, found[side]) && other->id() != arrow::Type::NA)
        return types::IsText(*other) ? arrow::utf8() : other;
    }
    return TypeToCompare(found[kBefore], found[kAfter]);
  }

  const Context& context_;
  const Both<io::Input>& inputs_;
  Both<std::vector<FieldPtr>> fields_;
};

// Finds a column by either of its names.
class Names {
 public:
  Names(const Both<io::Input>& inputs, const std::vector<std::string>& before)
      : a_(*inputs[kBefore].rows), b_(*inputs[kAfter].rows), before_(before) {}

  // The position among B's columns.
  std::optional<std::size_t> Find(const std::string& text) const {
    for (const std::string& name : {text, Unquote(text)}) {
      if (const auto at = FindName(b_.column_names(), name)) return at;
      if (const auto at = FindName(before_, name); at && !name.empty()) return at;
    }
    return std::nullopt;
  }
  // B's name, or A's for a column that was dropped.
  std::string Require(const std::string& text) const {
    if (const auto at = Find(text)) return b_.column_names()[*at];
    if (const auto at = FindName(a_.column_names(), Unquote(text))) return a_.column_names()[*at];
    return b_.column_names()[RequireName(b_.column_names(), Unquote(text), b_.name())];
  }

 private:
  const types::RowSource& a_;
  const types::RowSource& b_;
  const std::vector<std::string>& before_;
};

void AddKeyPairs(const Both<io::Input>& inputs, const DiffOptions& options, Columns& columns) {
  std::vector<std::string> key = options.key;
  for (const std::size_t side : kSides) {
    if (key.empty()) key = DeclaredKeyOf(inputs[side]);
  }
  RefuseIf(key.empty(), "neither side declares a key", "name its columns with `--key`");
  const Names names(inputs, columns.names_before);
  for (const std::string& part : key) {
    const auto at = names.Find(part);
    const std::string& after = at ? inputs[kAfter].rows->column_names()[*at] : part;
    const bool has_before = at && !columns.names_before[*at].empty();
    if (Contains(columns.pairs, after, &ColumnPair::name))
      throw Error(ErrorKind::kUsage, Str("the key has {} twice", after), "name each part once");
    columns.pairs.push_back({after, {{{has_before ? columns.names_before[*at] : part}, {after}}}});
  }
  columns.key_size = key.size();
}

void SetTolerance(const Tolerance& tolerance, const Both<TypePtr>& found, ColumnPair& pair) {
  const arrow::Type::type type = pair.type->id();
  if (tolerance.column.empty()) {
    const auto has_fraction = [](const TypePtr& each) {
      return arrow::is_floating(each->id()) || arrow::is_decimal(each->id());
    };
    if (std::ranges::any_of(found, has_fraction)) pair.tolerance = tolerance;
    return;
  }
  const bool is_time = tolerance.kind == Tolerance::Kind::kTime;
  if (is_time ? type != arrow::Type::TIMESTAMP
              : !types::IsNumber(*pair.type) && !(pair.is_written[0] && pair.is_written[1])) {
    throw Error(ErrorKind::kUsage,
                Str("{} has the type {}, so it cannot have that tolerance", pair.name,
                    types::SqlTypeName(*pair.type)),
                Msg("give a number 0.01 or 0.1%, and a timestamp 1s; `--types` can change a type"));
  }
  pair.tolerance = tolerance;
}

void SetTolerances(const DiffOptions& options, const Names& names, const Typer& typer,
                   Columns& columns) {
  std::vector<Tolerance> tolerances = Map(options.tolerances, ParseTolerance);
  std::ranges::stable_partition(tolerances, &std::string::empty, &Tolerance::column);
  for (const Tolerance& tolerance : tolerances) {
    const std::string name = tolerance.column.empty() ? "" : names.Require(tolerance.column);
    for (std::size_t i = 0; i < columns.pairs.size(); ++i) {
      if (!name.empty() && columns.pairs[i].name != name) continue;
      RefuseIf(i < columns.key_size && !name.empty(), "a key cannot have a tolerance",
               "round it in `--key` instead");
      if (i >= columns.key_size) SetTolerance(tolerance, typer.TypesAt(i), columns.pairs[i]);
    }
  }
}

}  // namespace

std::vector<keys::Term> Columns::KeyTerms(std::size_t side) const {
  return Map(std::span(pairs).first(key_size), [&](const auto& pair) { return pair.terms[side]; });
}

std::vector<keys::Term> Columns::AllTerms(std::size_t side) const {
  auto terms = Map(pairs, [&](const ColumnPair& pair) { return pair.terms[side]; });
  std::erase_if(terms, [](const keys::Term& term) { return term.text.empty(); });
  return terms;
}

Columns PairColumns(const Context& context, const Both<io::Input>& inputs, bool are_versions,
                    const DiffOptions& options, DiffReport& report) {
  Columns columns{.names_before = MatchNames(inputs, are_versions, options),
                  .reads_files_alike = are_versions};
  AddKeyPairs(inputs, options, columns);
  report.key = Map(columns.pairs, &ColumnPair::name);
  const Names names(inputs, columns.names_before);
  const auto only = Map(options.columns, std::bind_front(&Names::Require, &names));
  const auto ignored = Map(options.ignore, std::bind_front(&Names::Require, &names));
  const auto is_compared = [&](const std::string& name) {
    return (only.empty() || Contains(only, name)) && !Contains(ignored, name);
  };

  for (std::size_t i = 0; i < columns.names_before.size(); ++i) {
    const std::string& before = columns.names_before[i];
    const std::string& after = inputs[kAfter].rows->column_names()[i];
    const bool is_key = Contains(report.key, after);
    if (!before.empty() && before != after)
      report.renamed_columns.push_back({after, before, after});
    if (!is_key && !is_compared(after)) continue;
    if (!is_key) columns.pairs.push_back({after, {{{before}, {after}}}});
    if (before.empty()) report.added_columns.push_back(after);
    if (!are_versions) continue;
    const table::Field& field = FieldOf(inputs[kAfter], after);
    columns.reads_files_alike &= before.empty()
                                     ? !field.initial_default
                                     : IsStoredAlike(FieldOf(inputs[kBefore], before), field);
  }
  for (const std::string& name : inputs[kBefore].rows->column_names()) {
    if (!Contains(columns.names_before, name) && is_compared(name))
      report.dropped_columns.push_back(name);
  }

  const Typer typer(context, inputs, columns);
  for (std::size_t i = 0; i < columns.pairs.size(); ++i) {
    ColumnPair& pair = columns.pairs[i];
    i < columns.key_size ? typer.SetKeyType(i, pair) : typer.SetType(i, pair);
    const auto [before, after] = typer.TypesAt(i);
    const std::string was = types::SqlTypeName(*before);
    const std::string is = types::SqlTypeName(*after);
    if (!typer.IsTextFile(kBefore) && !typer.IsTextFile(kAfter) && was != is &&
        !before->Equals(*after) && !pair.terms[kBefore].text.empty()) {
      report.retyped_columns.push_back({pair.name, was, is});
    }
  }
  for (const std::size_t side : kSides) typer.SettleSpellings(side, columns.pairs);
  SetTolerances(options, names, typer, columns);
  return columns;
}

}  // namespace lakekey::diff
