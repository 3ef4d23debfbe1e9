#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lakekey/error.h"
#include "lakekey/resources.h"
#include "lakekey/rule.h"

struct ArrowArrayStream;

// Each options struct has a `Define`, which names and describes its options once for the shell,
// Python and MCP. It is a template, so it costs a program that includes these headers nothing. Only
// lakekey calls it, with the OptionSet of src/base/option_set.h.
namespace lakekey {

enum class Format : std::uint8_t { kParquet, kCsv, kTsv, kJsonl, kDelta, kOrc, kAvro };

/// What becomes of a closing row of a CSV file that is labelled as a total.
enum class TotalRow : std::uint8_t { kKeep, kSkip };

/// Overrides for CSV, TSV and JSONL input. `types` applies to every kind of source.
struct TextOptions {
  std::optional<char> delimiter;
  std::string encoding;            ///< An iconv name. Default: UTF-8.
  std::vector<std::string> nulls;  ///< Spellings of NULL, beside the empty field.
  std::vector<std::pair<std::string, std::string>> types;  ///< Column name and SQL type name.
  std::optional<std::int64_t> skip_lines;

  bool no_header = false;
  std::vector<std::string> names;  ///< Of the columns, in order. They replace a header's.
  std::optional<char> quote;       ///< '\0' turns quoting off.
  std::optional<char> escape;
  std::optional<char> comment;
  std::optional<TotalRow> total_row;

  bool operator==(const TextOptions&) const = default;

  void Define(auto& set) {
    set.Character("--delimiter", "Default: found from the first lines", delimiter, "tab", '\t');
    set.Character("--quote", "The quote character, or none. Default: \"", quote, "none");
    set.Character("--escape", "Escapes a quote, as Spark's \\ does. Default: it is doubled",
                  escape);
    set.Character("--comment", "Skip the lines that start with this", comment);
    set.Flag("--no-header", "The first line is a row", no_header);
    set.List("--names", "COLS", "Name the columns, in order", names);
    set.Text("--encoding", "NAME", "Such as windows-1252 or utf-16. Default: UTF-8", encoding);
    set.Repeated("--null", "TEXT", "A spelling of NULL, such as NA. May be repeated", nulls);
    set.ColumnPairs("--types", "COL=TYPE,...", "Read columns as these SQL types", types);
    set.Count("--skip-lines", "Lines above the header. Default: found", skip_lines);
    set.Choice("--total-row", "A closing Total row. Default: skip it if it adds up",
               {"keep", "skip"}, total_row);
  }
};

/// For a source or an output that is "kafka://host:port/topic".
struct KafkaOptions {
  /// librdkafka's own, such as those for TLS and SASL, and those of the schema registry under
  /// Confluent's names. Their values are never logged or stored.
  std::vector<std::pair<std::string, std::string>> settings;
  std::string start;
  std::string schema_registry;  ///< The URL from which the schemas of Avro messages are fetched.

  void Define(auto& set) {
    set.Section("Kafka");
    set.Text("--start", "WHERE", "Of a first run: earliest (default), latest or an offset", start)
        .AsNumber();
    set.KafkaSettings("--kafka", "A setting of librdkafka. May be repeated", settings);
    set.KafkaSettingsFile("--kafka-config", "Such settings, one to a line", settings);
    set.Text("--schema-registry", "URL", "Where the schemas of Avro messages are", schema_registry);
  }
};

/// Rows to read: a table, a file, a folder, a glob, "-" for standard input, or a stream.
struct Source {
  std::string path;
  ArrowArrayStream* stream = nullptr;  ///< Read instead of `path`. The call releases it.
  std::optional<Format> format;
  std::optional<std::int64_t> version;  ///< A version of a table. Default: the latest.
  TextOptions text;

  void DefineArgument(auto& set) {
    set.SourceArgument("A table, file, folder or quoted glob, or - for stdin", *this);
  }
  void Define(auto& set) {
    set.Section("Input");
    set.Count("--version", "Read this version of a table", version);
    DefineFormat(set);
  }
  void DefineFormat(auto& set) {
    set.Choice("--input-format", "Default: from the file names",
               {"parquet", "csv", "tsv", "jsonl", "orc", "avro"}, format,
               {Format::kParquet, Format::kCsv, Format::kTsv, Format::kJsonl, Format::kOrc,
                Format::kAvro});
    text.Define(set);
  }
};

// The options that several commands have, outside any struct that they share.

void DefineTableArgument(auto& set, std::string& table) {
  set.Argument("TABLE", "A Delta table's folder, or a uc:// or iceberg:// name", table);
}
void DefineWhere(auto& set, std::string& where) {
  set.Text("--where", "EXPR", "Only the rows for which this SQL is true", where);
}
void DefineExcept(auto& set, const char* help, std::vector<std::string>& columns) {
  set.List("--except", "COLS", help, columns).Keyword("except_");
}
void DefineEvolveSchema(auto& set, bool& evolve) {
  set.Flag("--evolve-schema", "Add columns and fields, and widen types, as the source needs",
           evolve);
}
void DefineDeletionVectors(auto& set, std::optional<bool>& enabled) {
  set.Switch("--deletion-vectors",
             "on upgrades the table if need be, which locks out older readers", enabled);
}
void DefineProperties(auto& set, std::vector<std::pair<std::string, std::string>>& properties) {
  set.Settings("--property", "KEY=VALUE", "Set a table property. May be repeated",
               "delta.enableChangeDataFeed=true", properties)
      .Keyword("properties");
}
void DefineExamples(auto& set, std::size_t& examples) {
  set.Examples("--examples", "How many keys to show. Default: 5", examples);
}

/// Where rows go: "-" for standard output, a file, a folder of files, a table, or a stream.
/// Except on standard output, the result appears whole or not at all.
struct Output {
  std::string path;
  ArrowArrayStream* stream = nullptr;  ///< Filled instead of `path`. The caller releases it.
  std::optional<Format> format;        ///< Default: from the name; with no known ending, Delta.
  bool overwrite = false;
  bool append = false;
  std::vector<std::string> partition_by;
  std::optional<bool> deletion_vectors;                         ///< For a table.
  std::vector<std::pair<std::string, std::string>> properties;  ///< For a table.

  void Define(auto& set) {
    set.Section("Output");
    set.OutputPath("-o,--output",
                   "- for stdout; a .parquet, .csv, .tsv or .jsonl file; or else a table", *this);
    DefineFormat(set, "The format of stdout, or of a folder of files");
    set.Flag("--overwrite", "Replace an existing output", overwrite);
    set.Flag("--append", "Add to an existing table", append);
    DefineTableSettings(set);
    set.Section("Output");
  }
  void DefineFormat(auto& set, const char* help) {
    set.Choice("--format", help, {"parquet", "csv", "tsv", "jsonl", "delta"}, format);
  }
  void DefineTableSettings(auto& set) {
    set.Section("Delta table");
    set.List("--partition-by", "COLS", "Partition a new table", partition_by);
    DefineProperties(set, properties);
    DefineDeletionVectors(set, deletion_vectors);
  }
};

/// Without a path there is no output.
void DefineOptionalOutput(auto& set, std::optional<Output>& output) {
  output.emplace().Define(set);
  set.Finally([&output] {
    if (output->path.empty()) output.reset();
  });
}
void DefineQuarantine(auto& set, const char* help, std::optional<Output>& quarantine) {
  set.Path("--quarantine", "OUT", help,
           [&quarantine](const std::string& path) { quarantine.emplace().path = path; });
}

enum class NullKeys : std::uint8_t {
  kGroup,   ///< NULL equals NULL.
  kKeep,    ///< Every row with a NULL in its key is kept.
  kReject,  ///< Such a row is refused.
};

void DefineNullKeys(auto& set, const std::string& by_default, std::optional<NullKeys>& null_keys) {
  set.Choice("--null-keys", "NULL keys are equal, all kept, or refused. Default: " + by_default,
             {"group", "keep", "reject"}, null_keys);
}

}  // namespace lakekey
