#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lakekey/error.h"
#include "sql/lexer.h"

namespace lakekey::sql::spark {

/// A mistake in Databricks SQL (kUsage), a construct that is refused because its answer could
/// differ from Spark's (kUnsupported), or text that is too deep or too long (kLimit).
/// `what()` is "line 3, column 7: " and the reason.
class DialectError : public Error {
 public:
  DialectError(ErrorKind kind, Position position, const std::string& reason, Message hint = {});

  Position position() const { return position_; }
  const std::string& reason() const { return reason_; }

 private:
  Position position_;
  std::string reason_;
};

/// Tokenize for Databricks SQL, with its errors thrown as DialectError.
std::vector<Token> Lex(std::string_view source);

/// Whether a call of read_files, or of its like, comes next.
bool SeesFileReader(const TokenCursor& in);

}  // namespace lakekey::sql::spark
