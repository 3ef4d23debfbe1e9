#include "sql/spark/pipeline/parser.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "sql/spark/pipeline/query_text.h"

// Statements that read or change rows.
namespace lakekey::pipeline {
namespace {

constexpr std::size_t kMaxStatements = 10'000;

bool StartsQuery(const Token& token) {
  return IsAny(token, {"SELECT", "WITH", "VALUES", "TABLE", "FROM", "("});
}

void RequireNoSubquery(const Span& expression) {
  for (std::size_t i = expression.begin; i < expression.end; ++i) {
    if (!expression.At(i).Is("SELECT") || !expression.At(i - 1).Is("(")) continue;
    expression.Part(i, expression.end)
        .Fail("lakekey does not run a subquery here", "put it in the USING clause of a MERGE INTO",
              ErrorKind::kUnsupported);
  }
}

}  // namespace

std::vector<Statement> ParseStatements(const Script& script) {
  std::vector<Statement> statements;
  std::vector<std::string> scope;
  const std::vector<Token>& tokens = script.tokens();
  for (const auto own : sql::SplitStatements(tokens)) {
    const auto begin = static_cast<std::size_t>(own.data() - tokens.data());
    const Span span{&script, begin, begin + own.size()};
    if (statements.size() == kMaxStatements) {
      span.Fail(Str("the file has over {} statements", Grouped(kMaxStatements)),
                "insert many rows in one statement, or from read_files", ErrorKind::kLimit);
    }
    if (auto statement = Parser(span, scope).Parse()) statements.push_back(*std::move(statement));
  }
  return statements;
}

std::optional<Statement> Parser::Parse() {
  Statement statement{Rest()};
  if (Take("CREATE")) return Definition(statement.span);
  if (Take("USE")) {
    Use();
    return std::nullopt;
  }
  if (Sees("APPLY CHANGES") || Sees("AUTO CDC")) {
    FlowBody(statement.body.emplace<Flow>(Flow{.span = statement.span}), true);
  } else if (Take("INSERT")) {
    statement.body = InsertInto();
  } else if (Take("MERGE")) {
    statement.body = Merge();
  } else if (Take("UPDATE")) {
    statement.body = UpdateOrDelete(false);
  } else if (Take("DELETE FROM")) {
    statement.body = UpdateOrDelete(true);
  } else if (Take("ALTER")) {
    statement.body = AlterTable();
  } else if (StartsQuery(Peek())) {
    statement.body = Select{LastQuery()};
  } else if (SeesAny({"DROP", "TRUNCATE"})) {
    Refuse(Peek().value, "use CREATE OR REPLACE TABLE, which keeps the table's history");
  } else if (SeesAny({"OPTIMIZE", "VACUUM", "RESTORE", "DESCRIBE"})) {
    Refuse(Peek().value, Msg("see `lakekey table --help`"));
  } else if (SeesAny({"SET", "DECLARE"})) {
    Refuse(Peek().value, Msg("write ${{name}} in the file, and give `--param name=value`"));
  } else {
    Expected("a statement such as CREATE, INSERT, MERGE, ALTER or SELECT");
  }
  ExpectEnd();
  return statement;
}

void Parser::Use() {
  if (Take("CATALOG")) {
    scope_ = {Peek().kind == TokenKind::kString ? Next().value : Name("a catalog's name"),
              "default"};
  } else {
    TakeAny({"SCHEMA", "DATABASE"});
    const Span span = Rest();
    std::vector<std::string> parts = Dotted("a schema's name");
    if (parts.size() > 2)
      span.Fail("a schema's name has at most two parts", "write catalog.schema");
    if (parts.size() == 1 && scope_.size() == 2) parts.insert(parts.begin(), scope_.front());
    scope_ = parts;
  }
  ExpectEnd();
}

pipeline::Name Parser::TableName() {
  const std::size_t begin = at();
  pipeline::Name name{.parts = Dotted("a table's name"), .scope = scope_};
  name.span = Since(begin);
  return name;
}

Query Parser::LastQuery() {
  if (!StartsQuery(Peek())) Expected("a query");
  return ReadQuery(Until({}, "a query"), false, scope_);
}

ColumnChoice Parser::Choice() {
  if (!Take("*")) return {Names()};
  return {Take("EXCEPT") ? Names() : std::vector<std::string>(), true};
}

Insert Parser::InsertInto() {
  Insert insert{.overwrite = Take("OVERWRITE")};
  if (!insert.overwrite) Expect("INTO");
  Take("TABLE");
  insert.target = TableName();
  if (Sees("PARTITION") || Sees("REPLACE"))
    Refuse(Str("INSERT with {}", Peek().value), "write it as a MERGE INTO");
  if (Sees("(") && !StartsQuery(Peek(1))) {
    insert.columns = Names();
  } else {
    insert.by_name = Take("BY NAME");
  }
  insert.query = LastQuery();
  return insert;
}

std::string Parser::Alias(const std::string& otherwise) {
  if (Take("AS")) return Name("an alias");
  const bool is_given = Peek().IsName() && !SeesAny({"USING", "ON", "SET", "WHERE"});
  const std::string alias = is_given ? Next().value : "";
  return alias.empty() ? otherwise : alias;
}

MergeInto Parser::Merge() {
  MergeInto merge{.evolves_schema = Take("WITH SCHEMA EVOLUTION")};
  Expect("INTO");
  merge.target = TableName();
  merge.target_alias = Alias(merge.target.parts.back());
  Expect("USING");
  const std::size_t begin = at();
  std::string name = "source";
  if (!Sees("(")) name = Dotted("a table's name, or a query in brackets").back();
  if (Sees("(")) Bracketed();
  const Span item = Since(begin);
  merge.source_alias = Alias(name);
  if (Sees("(")) {
    Bracketed();
    merge.source = ReadQuery(Since(begin), true, scope_);
  } else {
    merge.source = ReadQuery(item.Bare(), !item.At(begin).Is("("), scope_);
  }
  if (EqualsIgnoreCase(merge.source_alias, merge.target_alias))
    item.Fail(Str("both tables are called {}", merge.source_alias), "give one of them an alias");
  Expect("ON");
  merge.on = Until({"WHEN"}, "a condition");
  RequireNoSubquery(merge.on);
  do {
    MergeClause clause = Clause(merge.target_alias);
    if (std::ranges::any_of(merge.clauses, [&](const MergeClause& earlier) {
          return earlier.when == clause.when && earlier.condition.empty();
        })) {
      clause.span.Fail("an earlier clause of this kind has no condition, so this one never acts",
                       "add a condition to the earlier one, or put it last");
    }
    merge.clauses.push_back(std::move(clause));
  } while (!AtEnd());
  return merge;
}

MergeClause Parser::Clause(const std::string& alias) {
  using When = MergeClause::When;
  MergeClause clause{.span = Rest()};
  Expect("WHEN");
  if (Take("NOT MATCHED BY SOURCE")) {
    clause.when = When::kNotMatchedBySource;
  } else if (Take("NOT MATCHED BY TARGET") || Take("NOT MATCHED")) {
    clause.when = When::kNotMatched;
  } else {
    Expect("MATCHED");
  }
  if (Take("AND")) clause.condition = Until({"THEN"}, "a condition");
  Expect("THEN");
  if (clause.when == When::kNotMatched) {
    Expect("INSERT");
    if (Sees("*")) {
      clause.star = Choice();
    } else {
      const std::vector<Span> columns = Bracketed().Split(",");
      Expect("VALUES");
      const std::vector<Span> values = Bracketed().Split(",");
      if (values.size() != columns.size()) {
        values.front().Fail(Str("there are {} for {}", Counted(std::ssize(values), "value"),
                                Counted(std::ssize(columns), "column")),
                            "give one value for each column");
      }
      for (std::size_t i = 0; i < columns.size(); ++i) {
        Cursor column(columns[i]);
        if (column.Peek(1).Is(".")) column.Take(alias + " .");
        const Span name = column.Rest();
        column.Name("a column's name");
        column.ExpectEnd();
        clause.assignments.push_back({name, Cursor(values[i]).Until({}, "a value")});
      }
    }
  } else if (Take("DELETE")) {
    clause.deletes = true;
  } else if (!Take("UPDATE SET")) {
    Expected("UPDATE SET or DELETE");
  } else if (clause.when == When::kMatched && Sees("*")) {
    clause.star = Choice();
  } else {
    clause.assignments = CommaList([&] { return SetColumn(alias); });
  }
  clause.span.end = at();
  RequireNoSubquery(clause.span);
  return clause;
}

Assignment Parser::SetColumn(const std::string& alias) {
  if (Peek(1).Is(".") && EqualsIgnoreCase(Peek().value, alias)) Seek(at() + 2);
  if (Peek(1).Is(".")) {
    Refuse("an assignment to a field, or to a column of another table",
           Str("set a whole column of {}", alias));
  }
  Name("a column's name");
  const Span column = Since(at() - 1);
  Expect("=");
  return {column, Until({",", "WHEN", "WHERE"}, "a value")};
}

MergeInto Parser::UpdateOrDelete(bool deletes) {
  MergeInto merge{.target = TableName()};
  merge.target_alias = Alias(merge.target.parts.back());
  MergeClause clause{
      .span = Rest(), .when = MergeClause::When::kNotMatchedBySource, .deletes = deletes};
  RequireNoSubquery(clause.span);
  if (!deletes) {
    Expect("SET");
    clause.assignments = CommaList([&] { return SetColumn(merge.target_alias); });
  }
  if (Take("WHERE")) clause.condition = Until({}, "a condition");
  merge.clauses.push_back(std::move(clause));
  return merge;
}

}  // namespace lakekey::pipeline
