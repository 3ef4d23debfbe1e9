#pragma once

#include <cstddef>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "lakekey/error.h"

namespace lakekey::sql::postgres {

/// An error with its SQLSTATE.
class PgError : public Error {
 public:
  static constexpr const char* kProtocol = "08P01";
  static constexpr const char* kUnsupported = "0A000";
  static constexpr const char* kOutOfRange = "22003";
  static constexpr const char* kDivisionByZero = "22012";
  static constexpr const char* kBadValue = "22023";
  static constexpr const char* kBadText = "22P02";
  static constexpr const char* kSyntax = "42601";
  static constexpr const char* kUndefinedColumn = "42703";
  static constexpr const char* kUndefinedObject = "42704";
  static constexpr const char* kGrouping = "42803";
  static constexpr const char* kTypeMismatch = "42804";
  static constexpr const char* kWrongObject = "42809";
  static constexpr const char* kUndefinedFunction = "42883";
  static constexpr const char* kUndefinedTable = "42P01";
  static constexpr const char* kLimit = "54000";
  static constexpr const char* kTooComplex = "54001";
  static constexpr const char* kCancelled = "57014";

  PgError(std::string_view code, const std::string& message, Message hint = {})
      : Error(ErrorKind::kUsage, message, std::move(hint)), code_(code) {}

  /// Any failure, with the code that Postgres gives its like.
  static PgError Of(const std::exception& failure);

  const char* code() const { return code_.c_str(); }
  /// Where the mistake is in the statement, in bytes from 0.
  std::optional<std::size_t> offset() const { return offset_; }
  /// Gives the error a place, unless it has one.
  PgError& At(std::size_t offset) {
    if (!offset_) offset_ = offset;
    return *this;
  }
  /// DuckDB passes on only the text of an error. From this one, Of restores the code and the hint.
  std::string Encoded() const;

 private:
  std::string code_;
  std::optional<std::size_t> offset_;
};

/// Throws 0A000: "`what` is not supported". The translator adds the place to every PgError.
[[noreturn]] void Refuse(std::string_view what, std::string hint = "");

}  // namespace lakekey::sql::postgres
