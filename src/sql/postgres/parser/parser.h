#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sql/postgres/keywords.h"
#include "sql/postgres/parser/syntax.h"
#include "sql/postgres/parser/tokens.h"

namespace lakekey::sql::postgres {

/// The height of a parse tree, which bounds every recursion over it. An operator, a call or a join
/// counts as one, and a query as kQueryHeight.
inline constexpr int kMaxHeight = 300;
inline constexpr int kQueryHeight = 4;

/// The operands of a node. A list in braces would copy them.
template <typename... Nodes>
std::vector<Expr> Operands(Nodes... nodes) {
  std::vector<Expr> operands;
  (operands.push_back(std::move(nodes)), ...);
  return operands;
}

/// A recursive descent parser for PostgreSQL's SELECT. It borrows the tokens, and throws PgError.
class Parser : private TokenCursor {
 public:
  explicit Parser(const std::vector<Token>& tokens);

  Query Statement();
  Type WholeType();

 private:
  enum class Precedence : std::uint8_t {
    kNone,
    kOr,
    kAnd,
    kNot,
    kIs,
    kComparison,
    kLike,
    kOperator,
    kSum,
    kProduct,
    kPower,
    kAt,
    kCollate,
    kSign,
    kCast,
  };

  /// Counts towards kMaxHeight for as long as it lives.
  class Nesting {
   public:
    Nesting(Parser& parser, int cost);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { parser_.depth_ -= cost_; }

   private:
    Parser& parser_;
    int cost_;
  };

  // parser.cc
  std::size_t Offset() const { return Peek().position.offset; }
  [[noreturn]] void Unexpected() const;
  [[noreturn]] void Fail(const char* code, const std::string& message,
                         std::optional<std::size_t> offset = {}) const;
  [[noreturn]] void Unsupported(std::string_view what) const;
  void Expect(std::string_view phrase);
  int Checked(int height);
  bool SeesName(std::size_t ahead = 0) const;
  std::string Name();
  std::string Label();
  std::vector<std::string> NameList();
  int Integer();
  Expr Node(Form form, std::size_t offset, std::string text = "", std::vector<Expr> args = {});
  /// Whether a query starts here, perhaps in brackets, and no expression or join.
  bool SeesQuery(std::size_t ahead = 0) const;

  // parse_type.cc
  /// A kCast without its operand.
  Expr TypeName();
  Expr SimpleType();
  std::optional<Expr> KeywordType();
  std::vector<int> Modifiers();
  std::int32_t IntervalFields();
  std::optional<Expr> TypedLiteral();

  // parse_expression.cc
  Expr Expression(Precedence least = Precedence::kOr);
  std::vector<Expr> Expressions();
  Precedence NextPrecedence() const;
  Expr Prefix();
  void Infix(Expr& left, Precedence precedence);
  std::string OperatorName();
  Expr Operation(Expr left, std::size_t offset, std::string name, Precedence precedence);
  Expr Test(Expr left);
  Expr Membership(Expr left);
  Expr Match(Expr left, std::size_t offset, bool is_negated);
  std::vector<SortSyntax> SortKeys();

  // parse_primary.cc
  Expr Primary();
  Expr Indirection(Expr base);
  Expr Bracketed();
  Expr Overlaps(Expr row);
  Expr WithQuery(Expr node);
  Expr Case();
  Expr ArrayElements();
  std::optional<Expr> KeywordCall();
  Expr Substring(const std::string& name, std::size_t offset);
  Expr Trimming(std::size_t offset);
  Expr NameOrCall();
  Expr CallOf(std::string name, std::size_t offset, std::vector<std::string> grain);
  WindowSyntax Window();
  FrameBound Bound();

  // parse_query.cc
  Query WholeQuery();
  std::shared_ptr<const Query> BracketedQuery();
  std::vector<CommonTableSyntax> CommonTables();
  Query SetOperation(bool is_tight);
  Query SimpleQuery();
  void Select(Query& query);
  SelectItem Item();
  GroupSyntax Group();
  void Tail(Query& query);
  FromItem Joined();
  bool Join(FromItem& left);
  FromItem Source();
  void TableName(FromItem& item);
  void Alias(FromItem& item);

  const std::vector<Token>& tokens_;
  std::vector<std::size_t> closers_;      // For each opening bracket, the token that closes it.
  std::vector<std::string> table_names_;  // The unqualified ones so far.
  std::size_t common_tables_ = 0;
  int depth_ = 0;
  int tallest_ = 0;  // The greatest height so far within the query that is being read.
};

}  // namespace lakekey::sql::postgres
