#pragma once

#include <functional>
#include <string>
#include <vector>

#include "apps/server/pgwire/rows.h"
#include "apps/server/pgwire/tokens.h"

namespace lakekey::serve {

struct CopyFormat {
  bool is_binary = false;
  bool is_csv = false;
  bool has_header = false;
  char delimiter = '\t';
  char quote = '"';
  char escape = '"';
  std::string null_text;
  bool quotes_all = false;
  std::vector<std::string> quoted;  ///< The columns of FORCE_QUOTE.
};

/// COPY ... TO STDOUT.
struct Copy {
  /// Reads the statement after its first word. Any other COPY is a PgError.
  static Copy Read(Cursor& words);

  std::string query;
  std::optional<std::size_t> offset;  ///< Of `query` in the client's message.
  CopyFormat format;
};

/// Sends all rows, from CopyOutResponse to CopyDone. `check` is called now and then, and may throw.
void SendCopy(const CopyFormat& format, Rows& rows, const Zone& zone, Channel& channel,
              const std::function<void()>& check);

}  // namespace lakekey::serve
