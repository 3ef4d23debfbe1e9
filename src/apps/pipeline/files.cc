#include "apps/pipeline/files.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <utility>

#include "apply/evolution.h"
#include "base/arrow_status.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "io/table_sink.h"
#include "sql/spark/translate.h"
#include "storage/names.h"
#include "storage/storage.h"

namespace lakekey::pipeline {
namespace {

[[noreturn]] void RefuseOption(const Source& source, const std::string& name, const Message& hint) {
  source.span.Fail(
      Str("lakekey does not read files with {} => {}", name, Quote(source.options.at(name), '\'')),
      hint, ErrorKind::kUnsupported);
}

// Options that are read where they apply, or that change no result here.
bool IsKnown(const std::string& name, const std::string& value) {
  constexpr std::array kAnyValue = {"schema",          "schemahints",         "pathglobfilter",
                                    "inferschema",     "infercolumntypes",    "allowoverwrites",
                                    "mergeschema",     "recursivefilelookup", "multiline",
                                    "schemalocation",  "maxfilespertrigger",  "maxbytespertrigger",
                                    "usenotifications"};
  constexpr std::array kOneValue = {"mode=failfast",
                                    "includeexistingfiles=true",
                                    "schemaevolutionmode=addnewcolumns",
                                    "schemaevolutionmode=none",
                                    "rescueddatacolumn=_rescued_data",
                                    "copiedfiles=same",
                                    "copiedfiles=new"};
  return std::ranges::count(kAnyValue, name) + std::ranges::count(kOneValue, name + "=" + value) >
         0;
}

lakekey::Source HowToRead(const Source& source, const std::string& path) {
  lakekey::Source how{.path = path};
  for (const auto& [name, value] : source.options) {
    if (name == "format") {
      const std::map<std::string, Format> formats = {{"csv", Format::kCsv},
                                                     {"json", Format::kJsonl},
                                                     {"parquet", Format::kParquet},
                                                     {"avro", Format::kAvro}};
      if (!formats.contains(Lower(value)))
        RefuseOption(source, name,
                     "check the path of a Delta table, or give csv, json, parquet or avro");
      how.format = formats.at(Lower(value));
    } else if ((name == "sep" || name == "delimiter") && value.size() == 1) {
      how.text.delimiter = value.front();
    } else if (name == "header" && (Lower(value) == "true" || Lower(value) == "false")) {
      how.text.no_header = Lower(value) == "false";
    } else if (name == "quote" && value.size() <= 1) {
      how.text.quote = value.empty() ? '\0' : value.front();
    } else if (name == "escape" && value.size() == 1) {
      how.text.escape = value.front();
    } else if (name == "comment" && value.size() == 1) {
      how.text.comment = value.front();
    } else if (name == "totalrow" && (Lower(value) == "keep" || Lower(value) == "skip")) {
      how.text.total_row = Lower(value) == "keep" ? TotalRow::kKeep : TotalRow::kSkip;
    } else if (name == "encoding" || name == "charset") {
      how.text.encoding = value;
    } else if (name == "nullvalue") {
      how.text.nulls = {value};
    } else if (name == "skiprows" && ParseInteger(value).value_or(-1) >= 0) {
      how.text.skip_lines = ParseInteger(value);
    } else if (!IsKnown(name, Lower(value))) {
      RefuseOption(source, name,
                   Msg("leave the option out, or convert the files with `lakekey cat`"));
    }
  }
  return how;
}

// A hint of the text reader, with its flags spelled as the options of read_files.
Message WithOptionNames(const Message& hint) {
  struct Spelling {
    std::string_view flag;
    std::string_view option;
    const char* only_value = nullptr;
  };
  constexpr auto kOptions =
      std::to_array<Spelling>({{"--no-header", "header => false"},
                               {"--names", "a schema"},
                               {"--escape", R"(escape => '\\')", "\\"},
                               {"--escape", "escape =>"},
                               {"--quote", "quote => ''", "none"},
                               {"--quote", "quote =>"},
                               {"--comment", "comment =>"},
                               {"--skip-lines", "skipRows => 0", "0"},
                               {"--skip-lines", "skipRows"},
                               {"--delimiter", "sep"},
                               {"--total-row", "totalRow => 'keep'", "keep"},
                               {"--total-row", "totalRow => 'skip'", "skip"}});
  return ReplaceMentions(hint, [&](const Mention& mention, const Message& as_is) -> Message {
    const bool has_next = std::ranges::count(hint.mentions(), mention.end + 1, &Mention::begin) > 0;
    for (const auto& [flag, option, only_value] : kOptions) {
      if (flag != mention.name || (only_value != nullptr && mention.value != only_value)) continue;
      return Str("{}{}{}", option, only_value != nullptr ? "" : as_is.text().substr(flag.size()),
                 has_next ? "," : "");
    }
    return as_is;
  });
}

// The files' columns by Spark's names, which without a header are _c0, _c1 and so on.
std::vector<std::string> SparkNames(const Source& source, const io::Input& input) {
  std::vector<std::string> names = input.rows->column_names();
  if (IsOn(source, "header", true) || !format::IsDelimited(input.format)) return names;
  for (std::size_t i = 0; i < names.size() && names[i] == Str("column_{}", i + 1); ++i)
    names[i] = Str("_c{}", i);
  return names;
}

arrow::FieldVector DeclaredColumns(const Source& source, const std::string& option) {
  const auto text = FindOption(source, option);
  if (!text) return {};
  try {
    return sql::spark::ParseType("STRUCT<" + *text + ">")->fields();
  } catch (const DialectError& error) {
    source.span.Fail(Str("cannot read the {}: {}", option, error.reason()),
                     "write it as 'id BIGINT, name STRING'");
  }
}

// What read_files makes of the type that lakekey finds in text.
TypePtr AsInferred(const TypePtr& type) {
  if (type->id() == arrow::Type::TIMESTAMP) return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
  const bool has_fraction =
      arrow::is_decimal(type->id()) && static_cast<const arrow::DecimalType&>(*type).scale() > 0;
  return has_fraction ? arrow::float64() : type;
}

arrow::FieldVector ChooseColumns(const Context& context, const Source& source,
                                 const io::Input& input, const SchemaPtr& known) {
  arrow::FieldVector fields = DeclaredColumns(source, "schema");
  if (!fields.empty()) return fields;
  if (known) fields = known->fields();
  if (known && Lower(FindOption(source, "schemaevolutionmode").value_or("")) == "none")
    return fields;
  const SchemaPtr hints = arrow::schema(DeclaredColumns(source, "schemahints"));
  const bool is_text = format::IsText(input.format) && !source.files.empty();
  const bool infers =
      !is_text || IsOn(source, "infercolumntypes", IsOn(source, "inferschema", true));
  std::vector<types::Column> columns;
  std::vector<std::string> names;
  const std::vector<std::string> all_names = SparkNames(source, input);
  for (std::size_t i = 0; i < all_names.size(); ++i) {
    const std::string& name = all_names[i];
    const FieldPtr hint = FindField(hints, name);
    if (known && FindField(known, name) && (hint || !infers)) continue;
    names.push_back(name);
    columns.push_back({input.rows->column_names()[i], types::View::kStoredWithHeadroom,
                       hint     ? hint->type()
                       : infers ? nullptr
                                : arrow::utf8()});
  }
  context.CheckCancelled();
  const SchemaPtr found = input.rows->Prepare(columns)->schema();
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const auto at = known ? FindName(known->field_names(), names[i]) : std::nullopt;
    FieldPtr field = at ? apply::EvolveField(context, fields[*at], *input.rows, columns[i],
                                             types::EmptinessByMarks(fields[*at]))
                        : io::AsTableField(found->field(static_cast<int>(i)))->WithName(names[i]);
    if (is_text && !columns[i].type && !(at && field->type()->Equals(fields[*at]->type())))
      field = field->WithType(AsInferred(field->type()));
    (at ? fields[*at] : fields.emplace_back()) = field;
  }
  for (const FieldPtr& hint : hints->fields()) {
    if (!FindField(arrow::schema(fields), hint->name())) fields.push_back(hint);
  }
  return fields;
}

Derived FileMetadata(const io::Input& input) {
  const TypePtr type = arrow::struct_(
      {arrow::field("file_path", arrow::utf8()), arrow::field("file_name", arrow::utf8()),
       arrow::field("file_size", arrow::int64()),
       arrow::field("file_modification_time", arrow::timestamp(arrow::TimeUnit::MICRO, "UTC"))});
  std::vector<storage::Entry> entries;
  for (const types::SourceFile& file : input.rows->files())
    entries.push_back(storage::For(file.name).Stat(file.name).value_or(storage::Entry()));
  const auto make = [type, entries, source = input.rows](RowIds rows) {
    const auto builder = Ok(arrow::MakeBuilder(type));
    auto& values = static_cast<arrow::StructBuilder&>(*builder);
    for (const RowId row : rows) {
      const std::size_t file = source->parts()[source->PartOf(row)].file;
      const std::string& path = source->files()[file].name;
      Ok(values.Append());
      Ok(static_cast<arrow::StringBuilder*>(values.child(0))->Append(path));
      Ok(static_cast<arrow::StringBuilder*>(values.child(1))
             ->Append(path.substr(path.rfind('/') + 1)));
      Ok(static_cast<arrow::Int64Builder*>(values.child(2))->Append(entries[file].size));
      Ok(static_cast<arrow::TimestampBuilder*>(values.child(3))
             ->Append(entries[file].modified_ms * 1000));
    }
    return Ok(builder->Finish());
  };
  return {arrow::field(kMetadataColumn, type), {.make = make}};
}

}  // namespace

std::optional<std::string> FindOption(const Source& source, const std::string& name) {
  const auto found = source.options.find(name);
  return found == source.options.end() ? std::nullopt : std::optional(found->second);
}

bool IsOn(const Source& source, const std::string& option, bool otherwise) {
  const auto value = FindOption(source, option);
  return value ? Lower(*value) == "true" : otherwise;
}

std::string PathOf(const Source& source, const std::string& lake) {
  return source.files.empty() ? source.name.path : ResolvePath(source.files, lake);
}

std::string ResolvePath(const std::string& path, const std::string& lake) {
  if (path == "-") return "./-";
  if (path.starts_with('/') || storage::IsRemote(path) || storage::IsName(lake)) return path;
  const std::size_t wildcard = path.find_first_of("*?[{");
  const std::string fixed =
      wildcard == std::string::npos ? path : path.substr(0, path.rfind('/', wildcard) + 1);
  const std::string in_lake = storage::JoinPath(lake, fixed);
  return fixed.empty() || storage::Local().Stat(fixed) || !storage::For(in_lake).Stat(in_lake)
             ? path
             : storage::JoinPath(lake, path);
}

Files OpenFiles(const Context& context, const Source& source, const std::string& path,
                const SchemaPtr& known, const FileOpener& open,
                const types::RejectCollector* collector) {
  Files files;
  const auto pattern = FindOption(source, "pathglobfilter");
  const auto choose = [&](const std::string& file, const storage::Entry& entry) {
    if (pattern && fnmatch(pattern->c_str(), file.c_str() + (file.rfind('/') + 1), 0) != 0)
      return false;
    files.listing += Str("{} {} {}\n", entry.name, entry.size, entry.modified_ms);
    files.listing += file.substr(std::min(path.size(), file.size()));
    return true;
  };
  io::Input input;
  try {
    io::InputOptions how;
    if (pattern || !open) how.wanted = choose;
    if (collector != nullptr && collector->has_quarantine()) {
      how.translate = [](std::vector<format::NamedInput>& texts, TextOptions& /*options*/) {
        for (format::NamedInput& text : texts) text.skips_malformed = true;
      };
    }
    input = open ? open(HowToRead(source, path), how)
                 : io::OpenInput(context, HowToRead(source, path), how);
  } catch (Error& error) {
    if (collector != nullptr) collector->ExplainFailure(error);
    if (error.kind() != ErrorKind::kBadInput) throw;
    throw Error(error.kind(), error.message(), WithOptionNames(error.advice()));
  }
  files.columns = arrow::schema(ChooseColumns(context, source, input, known));

  // A schema names the columns of a CSV file in their order, if its header has other names.
  std::vector<std::string> names = SparkNames(source, input);
  const std::vector<std::string> declared = files.columns->field_names();
  if (FindOption(source, "schema") && format::IsDelimited(input.format)) {
    const bool has_header = IsOn(source, "header", true);
    // The columns of Hive folders follow those of the files.
    const auto own = std::ranges::count_if(
        names, [&](const std::string& name) { return has_header || name.starts_with("_c"); });
    const bool fits = own == std::ssize(declared) || names.size() == declared.size();
    if (fits && !std::ranges::is_permutation(names, declared, EqualsIgnoreCase)) {
      std::copy_n(declared.begin(), own, names.begin());
    } else if (!fits && !has_header && own > 0) {
      source.span.Fail(Str("the schema has {}, and the files have {}",
                           Counted(std::ssize(declared), "column"), own),
                       "list every column of the files, in their order");
    }
  }
  const SchemaPtr hints = arrow::schema(DeclaredColumns(source, "schemahints"));
  std::vector<Derived> columns;
  for (const FieldPtr& field : files.columns->fields()) {
    const auto at = FindName(names, field->name());
    columns.push_back(at ? From(input.rows->column_names()[*at], field) : Nulls(field));
    // A type that the user gave may cost a value its spelling, as 007 loses its zeros.
    if (at && (FindOption(source, "schema") || FindField(hints, field->name())))
      columns.back().value.term.view = types::View::kOrdered;
  }
  if (!columns.empty()) {
    // Nothing is ever rescued, since a value that does not fit is an error.
    if (source.has_rescued_column && !FindField(files.columns, kRescuedColumn))
      columns.push_back(Nulls(arrow::field(kRescuedColumn, arrow::utf8())));
    if (source.has_metadata) columns.push_back(FileMetadata(input));
  }
  files.rows = Derive(context, input, std::move(columns));
  return files;
}

}  // namespace lakekey::pipeline
