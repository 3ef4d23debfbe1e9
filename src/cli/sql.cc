#include "lakekey/sql.h"
#include "query/explanation.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/summary.h"

namespace lakekey::cli {
namespace {

constexpr std::int64_t kRowsOnTerminal = 200;

struct SqlArguments : SqlOptions {
  Output to_stdout;  ///< The output's options count without -o too, such as --format.
  bool as_table = false;

  void Define(OptionSet& set) {
    set.Finally([this] {
      to_stdout = *output;
      to_stdout.path = "-";
    });
    SqlOptions::Define(set);
    set.Section("Output");
    set.Flag("--table", "Print a table, as on a terminal. Otherwise a pipe gets CSV", as_table)
        .ShellOnly();
  }
};

std::string ReadSql(const std::string& argument) {
  const bool is_stdin = argument == "-" || argument.empty();
  RefuseIf(argument.empty() && isatty(STDIN_FILENO) != 0, "there is no query",
           "give it in quotes, as a file, or on stdin");
  std::error_code too_long;
  const bool is_file = std::filesystem::exists(argument, too_long) ||
                       (argument.ends_with(".sql") && argument.find(' ') == std::string::npos);
  if (!is_stdin && !is_file) return argument;
  const std::ifstream file(is_stdin ? "/dev/stdin" : argument);
  if (!file) ThrowErrno("read", is_stdin ? "standard input" : argument);
  return (std::ostringstream() << file.rdbuf()).str();
}

bool IsNumber(const std::string& type) {
  return type.ends_with("INT") || type.ends_with("INTEGER") || type == "DOUBLE" ||
         type == "FLOAT" || (type.starts_with("DECIMAL") && type.ends_with(")"));
}

std::string AsTable(const QueryReport& report) {
  Lines lines(report.rows.size() + 2);
  for (std::size_t i = 0; i < report.columns.size(); ++i) {
    std::size_t width = 1;
    const auto add = [&](std::size_t line, const std::string& text) {
      lines[line].push_back(Printable(text, ""));
      width = std::max(width, lines[line].back().size());
    };
    add(0, report.columns[i]);
    for (std::size_t row = 0; row < report.rows.size(); ++row) {
      add(row + 2, report.rows[row][i].text.value_or("NULL"));
    }
    lines[1].emplace_back(width, '-');
    for (std::vector<std::string>& line : lines) {
      if (IsNumber(report.types[i])) line[i].insert(0, width - line[i].size(), ' ');
    }
  }
  return Str("{}{}\n", Columns(lines), Counted(report.row_count, "row"));
}

int RunSql(SqlArguments& options, Reporter& reporter) {
  // An empty query from Python must not wait for standard input.
  if (!options.sql.empty() || !reporter.is_embedded()) options.sql = ReadSql(options.sql);
  const bool is_terminal = !reporter.is_embedded() && isatty(STDOUT_FILENO) != 0;
  const bool is_reported = reporter.json || options.as_table || options.explain ||
                           (is_terminal && !options.to_stdout.format);
  if (!options.output && !is_reported) options.output = options.to_stdout;
  if (options.output) {
    if (!options.explain) reporter.MakeWayFor(*options.output);
  } else if (is_terminal && !reporter.json && !options.query.max_rows) {
    options.query.max_rows = kRowsOnTerminal;
  }

  const SqlReport report = Sql(options);
  std::vector<std::string> texts;
  for (const QueryReport& query : report.queries) {
    if (query.truncated) {
      reporter.Warn(Msg("only the first {} of the result are given; `--max-rows` sets how many",
                        Counted(query.row_count, "row")));
    }
    for (const std::string& warning : query.warnings) {
      if (!Contains(report.queries.back().warnings, warning)) reporter.MarkReported(warning);
    }
    const bool is_written =
        options.output && (&query == &report.queries.back() || options.output->path == "-");
    if (reporter.json || (is_written && !options.explain)) continue;
    texts.push_back(options.explain ? query::Explanation(query) : AsTable(query));
  }
  if (options.output && IsStored(*options.output) && !options.explain && !reporter.quiet) {
    texts.push_back(DescribeWritten(report.queries.back().row_count, *options.output,
                                    report.bytes_written, report.version));
  }
  reporter.quiet = false;  // The rows are the result, and no summary.
  reporter.Report(reporter.json || reporter.is_embedded() ? ToJson(report) : "", Join(texts, "\n"));
  return kExitOk;
}

}  // namespace

void AddSql(Commands& commands) {
  commands.push_back({.name = "sql",
                      .summary = "Run SQL, and refuse a query that duplicates would make wrong",
                      .examples = R"(  lakekey sql 'SELECT count(*) FROM orders' --lake lake
  lakekey sql report.sql --lake lake -o report.parquet
  lakekey sql report.sql --lake lake --explain
  lakekey sql --on-fanout fix < report.sql)",
                      .prepare = Prepare<SqlArguments>(RunSql),
                      .report = "SqlReport"});
}

}  // namespace lakekey::cli
