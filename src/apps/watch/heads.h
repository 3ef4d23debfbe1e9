#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "apps/watch/results.h"
#include "catalog/polling.h"

namespace lakekey::watch {

/// One spelling for a table or a file. It costs no request.
std::string PlaceOf(const std::string& path);

/// Polls each table, and each file that is a parent, once in a look. A head is read before the rows
/// are, so a commit that comes between the two is seen again by the next look. Threads may share
/// it.
class Heads {
 public:
  explicit Heads(const Context& context) : context_(context) {}

  /// Nothing if there is no table. A failure is thrown again by each call. See catalog::ReadHead.
  std::optional<catalog::Head> OfTable(const std::string& path, std::int64_t known);
  /// The same for a table or files. One that cannot be read has an empty mark.
  catalog::Head OfParent(const std::string& path, std::int64_t known);

 private:
  struct Answer {
    std::optional<catalog::Head> head;
    std::optional<Error> error;
  };

  const Context& context_;
  std::mutex mutex_;
  std::map<std::string, Answer> answers_;
};

/// How far a table has been checked. It is the `state` of the table's own row.
struct Cursor {
  std::string table_id;  ///< Empty before the first check.
  std::int64_t version = 0;
  std::int64_t sequence_number = 0;
  std::int64_t fingerprint = -1;  ///< Of the version's commit, or -1.
  /// Its mark is empty if the next look has work to do in any case.
  catalog::Head head;
  std::map<std::string, catalog::Head> parents;  ///< By PlaceOf.

  /// `row` may be null.
  static Cursor Of(const Row* row);
  std::string ToText() const;
};

}  // namespace lakekey::watch
