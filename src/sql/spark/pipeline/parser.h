#pragma once

#include <string>
#include <vector>

#include "sql/spark/pipeline/statements.h"

namespace lakekey::pipeline {

/// Reads one statement.
class Parser : private Cursor {
 public:
  /// `scope` is the catalog and schema in use, which a USE changes.
  Parser(const Span& span, std::vector<std::string>& scope) : Cursor(span), scope_(scope) {}

  std::optional<Statement> Parse();

 private:
  // In parser.cc.
  pipeline::Name TableName();
  Query QueryOf(const Span& span, bool is_from_item = false);
  Query LastQuery();
  ColumnChoice Choice();
  void Use();
  Insert InsertInto();
  MergeInto Merge();
  MergeInto UpdateOrDelete(bool deletes);
  MergeClause Clause();
  std::vector<Assignment> Assignments(const std::string& alias);
  std::string Alias();

  // In parse_definitions.cc.
  std::optional<Statement> Definition(const Span& whole);
  void TableClauses(Create& create);
  void Element(Create& create);
  void ColumnDefinition(Create& create);
  Constraint ConstraintBody(std::string name, const std::string& column);
  std::string PropertyWord();
  Parameters Properties();
  Flow FlowDefinition();
  void FlowBody(Flow& flow, bool names_target);
  void CdcClauses(Flow& flow);
  Alter AlterTable();

  std::vector<std::string>& scope_;
  std::string target_alias_;
};

}  // namespace lakekey::pipeline
