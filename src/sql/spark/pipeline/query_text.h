#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "sql/spark/pipeline/statements.h"

namespace lakekey::pipeline {

/// Other text in the place of some tokens.
struct Edit {
  Span span;
  std::string text;
};

/// A query's text after some edits, which can still tell where in the file a mistake is.
class Rewritten {
 public:
  Rewritten(const Query& query, std::vector<Edit> edits);

  const std::string& sql() const { return sql_; }
  /// The offset in the file of one in sql().
  std::size_t Origin(std::size_t offset) const;
  /// Runs `step`, and gives its errors their place. A DialectError is taken to be about sql().
  void WithLocation(const std::function<void()>& step) const;

 private:
  struct Piece {
    std::size_t at = 0;
    std::size_t origin = 0;
    bool is_copy = false;
  };

  Span span_;
  std::string sql_;
  std::vector<Piece> pieces_;
};

/// Checks a query's syntax and finds what it reads.
Query ReadQuery(const Span& span, bool is_from_item, const std::vector<std::string>& scope);

/// Whether any name in the span is this one.
bool Mentions(const Span& span, std::string_view name);

}  // namespace lakekey::pipeline
