#pragma once

#include <string>
#include <vector>

#include "apply/cdc_declaration.h"
#include "io/input.h"

namespace lakekey::apply {

/// The table behind a change feed, in which a key may have several rows. It borrows its arguments.
class FeedSource {
 public:
  FeedSource(const Context& context, const CdcOptions& options, const CdcDeclaration& declaration,
             table::SnapshotPtr table);

  const table::SnapshotPtr& table() const { return table_; }
  const std::vector<std::string>& key() const { return declaration_.key; }
  /// Which row of a key the replica shows: the latest by a sequence of the data, or else the one
  /// that `dedup` keeps, by the table's declared rule or by position.
  const Rule& rule() const { return rule_; }
  /// Whether that rule can make a row lose although its event is the latest.
  bool has_own_rule() const { return has_own_rule_; }

  /// Rows of the table with the columns of a feed and the types that the options give.
  io::Input AsFeed(std::shared_ptr<const types::RowSource> rows,
                   const char* change_type = "insert") const;
  /// Those among `rows` of the table's `files` whose events `--where` would take.
  RowSet Select(const std::shared_ptr<const types::RowSource>& files, RowSet rows) const;
  /// The live rows of the table that have the key of one of `rows` of `changes`, found through its
  /// key index, or in the files that statistics do not rule out.
  RowSet FindCopies(const types::RowSource& changes, const RowSet& rows) const;
  /// How many of those rows `--where` would take.
  std::int64_t CountCopies(const types::RowSource& changes, const RowSet& rows) const;
  /// The `rows` of a feed of the whole table that lose under the rule.
  RowSet FindLosers(const types::RowSource& feed, const RowSet& rows) const;

 private:
  const Context& context_;
  const CdcOptions& options_;
  const CdcDeclaration& declaration_;
  table::SnapshotPtr table_;
  Rule rule_;
  bool has_own_rule_ = false;
};

/// Whether a SQL expression over a feed uses its change type, version or time.
bool UsesFeedColumns(const Context& context, const io::Input& feed, const std::string& expression);

}  // namespace lakekey::apply
