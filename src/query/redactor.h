#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lakekey/error.h"
#include "query/lake.h"

namespace lakekey::query {

/// Keeps hidden columns out of the messages that leave a server. A reader's message may quote any
/// part of a file, and a file's path may hold partition values, so the text is replaced whole.
/// Tables are recognised by their paths, for which the lake's own must be absolute. Other
/// messages lose the lake's folder from their paths, except in hints, which hold commands to run.
class Redactor {
 public:
  explicit Redactor(const Lake& lake);

  /// The guard's refusals stay as they are, since they name only what is visible.
  Error Redact(const Error& error) const;
  /// For a warning that was given to the Context. A QueryReport's warnings are safe as they are.
  std::string RedactWarning(std::string_view warning) const;

 private:
  struct KnownTable {
    std::string name;
    std::vector<std::string> paths;
    bool hides_columns = false;
  };

  /// A table whose path is in the text, and by preference one that hides columns. Null if none.
  const KnownTable* NamedIn(std::string_view text) const;
  std::string WithoutFolder(std::string text) const;

  std::string folder_;  // With its last slash. Empty unless the lake is given by an absolute path.
  std::vector<KnownTable> tables_;  // Empty if no column is hidden.
};

}  // namespace lakekey::query
