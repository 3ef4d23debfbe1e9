#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "lakekey/message.h"

namespace lakekey {

enum class ErrorKind : std::uint8_t {
  kUsage,        ///< The options make no sense, or name a column that is not there.
  kNotFound,     ///< A file, table or version does not exist.
  kExists,       ///< The output is already there.
  kBadInput,     ///< A file is damaged, malformed or ambiguous.
  kUnsupported,  ///< A feature or type that lakekey does not implement.
  kLimit,        ///< A stated limit of size or nesting is passed.
  kViolation,    ///< Validation failed: a key, a constraint or a safeguard does not hold.
  kConflict,     ///< Another writer changed the table in a way that a retry cannot absorb.
  kInDoubt,      ///< A commit may or may not have landed.
  kIo,           ///< The operating system or the store failed.
  kCancelled,    ///< The caller asked to stop.
  kClosedPipe,   ///< The reader of standard output went away.
  kInternal,     ///< A bug in lakekey.
};

/// The name used in JSON output, such as "bad_input".
std::string_view ToString(ErrorKind kind);

/// The one exception that lakekey throws. The failed call has changed nothing, unless the kind is
/// kInDoubt. `what()` names the cause and `hint()` the next step.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, Message message, Message hint = {});

  ErrorKind kind() const { return kind_; }
  const std::string& hint() const { return hint_.text(); }
  /// `what()` and `hint()`, with the commands and options that they name as data.
  const Message& message() const { return message_; }
  const Message& advice() const { return hint_; }

 private:
  ErrorKind kind_;
  Message message_;
  Message hint_;
};

}  // namespace lakekey
