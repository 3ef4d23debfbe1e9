#include "sql/spark/tokens.h"

#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "sql/functions.h"

namespace lakekey::sql::spark {

DialectError::DialectError(ErrorKind kind, Position position, const std::string& reason,
                           Message hint)
    : Error(kind, Str("line {}, column {}: {}", position.line, position.column, reason),
            std::move(hint)),
      position_(position),
      reason_(reason) {}

std::vector<Token> Lex(std::string_view source) {
  constexpr std::size_t kMaxSourceBytes = std::size_t{16} << 20;
  if (source.size() > kMaxSourceBytes) {
    throw DialectError(ErrorKind::kLimit, {}, "the SQL text is longer than 16 MiB",
                       "put the data in a file, and select from it");
  }
  return Tokenize(source, Dialect::kDatabricks,
                  [](Position position, const std::string& reason, std::string hint) {
                    throw DialectError(ErrorKind::kUsage, position, reason, std::move(hint));
                  });
}

bool SeesFileReader(const TokenCursor& in) {
  return in.Peek(1).Is("(") &&
         HasTrait(Lower(in.Peek().text), Trait::kReadsFile, Dialect::kDatabricks);
}

}  // namespace lakekey::sql::spark
