#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "keys/projection.h"
#include "lakekey/options.h"

namespace lakekey::keys {

/// Refuses to rank numbers or times by the bytes of their text, where 9 comes after 10 and
/// 9/30/2024 after 10/15/2024. Text that has other values is ranked by its bytes, as in Spark, and
/// so are numbers of one width and ISO 8601 times of one form, whose two orders agree.
class TextOrderCheck {
 public:
  /// Words the hint for ordering by value, given a --types entry such as `changed=date`.
  using HintMaker = std::function<Message(const std::string& typed)>;

  /// Checks the order terms that are columns or fields of `source`, unless `text` types them as
  /// text. Any other expression means what its SQL says. `text` is null for a caller without
  /// --types.
  TextOrderCheck(const Context& context, const Rule& rule, const types::RowSource& source,
                 const TextOptions* text);
  ~TextOrderCheck();

  /// Adds rows that will be ranked against each other and against the rows added before.  `names`
  /// are the source's names for the first terms, if it has other ones.
  void Add(const types::RowSource& source, const RowSet& rows,
           std::span<const std::string> names = {});
  /// Whether more rows could change the outcome.
  bool IsOpen() const;
  /// Throws kBadInput if the two orders disagree. The default hint suggests --types.
  void Require(const HintMaker& make_hint = {}) const;

 private:
  struct Column;

  const Context& context_;
  bool takes_types_;
  std::vector<Column> columns_;
};

/// Runs a TextOrderCheck on the rows of one source.
void RequireValueOrder(const Context& context, const Rule& rule, const TextOptions* text,
                       const types::RowSource& source, const RowSet& rows);

}  // namespace lakekey::keys
