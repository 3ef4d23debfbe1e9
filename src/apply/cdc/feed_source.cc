#include "apply/cdc/feed_source.h"

#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include <algorithm>

#include "apply/cdc/events.h"
#include "base/arrow_status.h"
#include "base/clock.h"
#include "base/ranges.h"
#include "index/declarations.h"
#include "index/key_index.h"
#include "index/key_ranges.h"
#include "index/proof.h"
#include "keys/computed_source.h"
#include "keys/kernel.h"
#include "table/change_feed.h"

namespace lakekey::apply {

FeedSource::FeedSource(const Context& context, const CdcOptions& options,
                       const CdcDeclaration& declaration, table::SnapshotPtr table)
    : context_(context), options_(options), declaration_(declaration), table_(std::move(table)) {
  if (!FollowsCommits(declaration)) {
    rule_ = Rule::Latest(declaration.sequence_by);
    return;
  }
  const index::Declarations declared = index::ReadDeclarations(*table_->definition(), true);
  if (!index::IsDeclared(*table_->definition(), declared, key())) return;
  rule_ = declared.key->rule;
  // The replica shows one row, also where dedup would keep or refuse tied ones.
  if (rule_.ties != Ties::kFirst) rule_.ties.reset();
  has_own_rule_ = !rule_.empty();
}

io::Input FeedSource::AsFeed(std::shared_ptr<const types::RowSource> rows,
                             const char* change_type) const {
  const auto constant = [](const arrow::Scalar& value) {
    return keys::Constant(Ok(arrow::MakeArrayFromScalar(value, 1)));
  };
  const arrow::TimestampScalar now(NowMs() * 1000, arrow::TimeUnit::MICRO, "UTC");
  return io::WithTypes(
      context_,
      {keys::WithColumns(context_, std::move(rows),
                         {{table::kFeedTypeColumn, constant(arrow::StringScalar(change_type))},
                          {table::kFeedVersionColumn, keys::Constant(table_->sequence_number())},
                          {table::kFeedTimeColumn, constant(now)}})},
      options_.source.text);
}

RowSet FeedSource::Select(const std::shared_ptr<const types::RowSource>& files, RowSet rows) const {
  if (options_.where.empty() || rows.Count() == 0) return rows;
  const io::Input inserts = AsFeed(files);
  RowSet selected = keys::RowsWhere(context_, *inserts.rows, rows, options_.where);
  if (UsesFeedColumns(context_, inserts, options_.where)) {
    selected.AddAll(
        keys::RowsWhere(context_, *AsFeed(files, "update_postimage").rows, rows, options_.where));
  }
  return selected;
}

RowSet FeedSource::FindCopies(const types::RowSource& changes, const RowSet& rows) const {
  index::KeyIndex index(context_, table_, index::RequireColumns(*table_->definition(), key()));
  const keys::Projection columns(context_, changes, keys::Terms(index.columns()));
  const std::vector<bool> ruled_out = index::FilesWithoutKeys(index.table(), columns, rows);
  if (!Contains(ruled_out, false)) return RowSet(index.table().size());
  return index.FindRows(columns, rows, &ruled_out);
}

std::int64_t FeedSource::CountCopies(const types::RowSource& changes, const RowSet& rows) const {
  return Select(io::OpenInput(context_, table_, table::Parts::kFiles).rows,
                FindCopies(changes, rows))
      .Count();
}

RowSet FeedSource::FindLosers(const types::RowSource& feed, const RowSet& rows) const {
  const index::KeyIndex index(context_, table_,
                              index::RequireColumns(*table_->definition(), key()));
  const auto proof = index::LoadProof(index.cache_dir(), *table_);
  if (proof && index::SameRows(proof->files, table_->files())) return RowSet(rows.size());
  return keys::FindDuplicates(context_, feed, rows,
                              {.key = keys::Terms(key()), .rule = rule_, .examples = 0})
      .losers;
}

bool UsesFeedColumns(const Context& context, const io::Input& feed, const std::string& expression) {
  return std::ranges::any_of(ColumnsUsedBy(context, feed, {expression}), IsFeedColumn);
}

}  // namespace lakekey::apply
