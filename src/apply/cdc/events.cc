#include "apply/cdc/events.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "types/batch.h"

#include "apply/cdc/state.h"
#include "apply/debezium/columns.h"
#include "apply/debezium/event_rows.h"
#include "apply/debezium/run_order.h"
#include "apply/debezium/timeline.h"
#include "apply/examples.h"
#include "apply/rows.h"
#include "base/clock.h"
#include "keys/computed_source.h"
#include "keys/nulls.h"
#include "table/change_feed.h"
#include "table/forgotten_keys.h"
#include "types/convert.h"
#include "types/rejects.h"
#include "types/type_hints.h"

namespace lakekey::apply {
namespace {

constexpr const char* kUpsertsColumn = "_lakekey_upserts";

// For each of `words`, the rows in which a text column has it. Any other value is refused.
std::vector<RowSet> SplitByValue(const Context& context, const types::RowSource& source,
                                 const RowSet& rows, const std::string& column,
                                 const std::vector<std::string>& words) {
  std::vector<RowSet> sets;
  while (sets.size() < words.size()) sets.emplace_back(rows.size());
  keys::Projection(context, source, {{column, types::View::kWritten, arrow::utf8()}})
      .ForEach(rows, "reading events", [&](const BatchPtr& batch, RowIds ids) {
        const arrow::StringArray texts(types::Decode(batch->column(0))->data());
        for (std::int64_t i = 0; i < texts.length(); ++i) {
          const auto word = std::ranges::find(words, texts.IsNull(i) ? "" : texts.GetView(i));
          if (word != words.end()) {
            sets[word - words.begin()].Add(ids[i]);
            continue;
          }
          const std::string problem = Str("{} is none of {}", column, Join(words));
          if (source.rejects().Reject(ids[i], problem)) continue;
          throw Error(ErrorKind::kBadInput,
                      Str("{}: {}", keys::DescribePlace(source, ids[i]), problem), "fix that row");
        }
      });
  return sets;
}

void ReadChangeTypes(const Context& context, const CdcDeclaration& declaration, bool has_winners,
                     Events& events) {
  const types::RowSource& source = *events.batch.input.rows;
  const std::vector<RowSet> types =
      SplitByValue(context, source, events.rows, table::kFeedTypeColumn,
                   {"delete", "update_preimage", "insert", "update_postimage"});
  events.deletes.AddAll(types[0]);
  events.removals = types[0].Copy();
  events.removals.AddAll(types[1]);
  if (has_winners && !FollowsCommits(declaration)) {
    events.retractions.AddAll(types[1]);
    events.replacements.AddAll(types[3]);
  }
  // Where commits are the sequence, a pre-image is a delete that its post-image outweighs at once,
  // unless the update gave the row another key. Anywhere else it would undo an earlier event, so
  // it is left to PairUpdates.
  if (has_winners || (FollowsCommits(declaration) && !declaration.has_partial_events)) {
    events.deletes.AddAll(types[1]);
  } else {
    events.rows.RemoveAll(types[1]);
  }
  events.count -= types[1].Count();
  if (FindName(source.column_names(), table::kFeedVersionColumn))
    events.arrival.emplace_back(table::kFeedVersionColumn);
  events.arrival.emplace_back(kUpsertsColumn);
}

void RejectNullEvents(const Context& context, const CdcDeclaration& declaration,
                      const table::Definition& state, bool tolerate, Events& events) {
  const Message hint = Msg("fix those events, or quarantine them with `--quarantine`");
  const types::RowSource& source = *events.batch.input.rows;
  const keys::Projection key(context, source, keys::Terms(declaration.key));
  events.null_keys = keys::TakeNulls(key, events.rows, false);
  if (!tolerate) RejectNullKeys(key, events.null_keys, hint);
  if (declaration.from_snapshots) return;

  const auto reject_nulls = [&](const std::vector<keys::Term>& terms, RowSet& rows,
                                const std::string& what) {
    RowSet nulls;
    try {
      nulls = keys::TakeNulls({context, source, terms}, rows, true);
    } catch (const types::RowError& error) {
      if (declaration.stores_sequence) throw;
      throw types::RowError(error.row(), error.message(),
                            types::ForFixedType(error, "apply all events to a new table").advice());
    }
    events.null_sequences.AddAll(nulls);
    if (const RowId row = nulls.Next(0); row < nulls.size() && !tolerate) {
      throw WithKeyOfRow(context, events.batch.input, declaration.key,
                         {ErrorKind::kViolation,
                          Str("the {} is NULL in {}, such as {}", what,
                              Counted(nulls.Count(), "event"), keys::DescribePlace(source, row)),
                          hint},
                         row);
    }
  };
  const std::vector<keys::Term> sequence = keys::Terms(SequenceColumns(*state.schema()));
  // A tombstone gets its sequence from the event before it.
  const RowSet tombstones =
      events.ordering ? debezium::EventRows::Behind(source)->Tombstones().Intersection(events.rows)
                      : RowSet(source.size());
  events.rows.RemoveAll(tombstones);
  for (RowSet* rows : {&events.rows, &events.truncates})
    reject_nulls(sequence, *rows, Str("sequence ({})", Join(declaration.sequence_by)));
  events.rows.AddAll(tombstones);
  if (!declaration.effective_time.empty())
    reject_nulls({{kEffectiveColumn}}, events.rows,
                 Str("effective time ({})", declaration.effective_time));
}

// A forgotten flag must not turn deletes into upserts.
std::string Condition(const Context& context, const io::Input& source, const std::string& given,
                      const std::string& recorded) {
  if (!given.empty()) return given;
  try {
    ColumnsUsedBy(context, source, {recorded});
    return recorded;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUsage) throw;
    return {};
  }
}

std::map<std::string, keys::Computed> BookkeepingColumns(const Events& events) {
  return {{kDeletedColumn, keys::Membership(events.deletes)},
          {kUpsertsColumn, keys::Membership(events.upserts)},
          {kSeenColumn, keys::Constant(NowMs())},
          {kArrivalColumn, keys::Constant(0)},
          {kPositionColumn, keys::Constant(Ok(arrow::MakeArrayOfNull(arrow::binary(), 1)))},
          {kOriginColumn, keys::Constant(Ok(arrow::MakeArrayOfNull(arrow::binary(), 1)))},
          {kStartsVersionColumn, keys::Constant(Ok(arrow::MakeArrayOfNull(arrow::boolean(), 1)))}};
}

}  // namespace

bool IsFeedColumn(const std::string& name) {
  return name == table::kFeedTypeColumn || name == table::kFeedVersionColumn ||
         name == table::kFeedTimeColumn;
}

bool FollowsCommits(const CdcDeclaration& declaration) {
  return !declaration.sequence_by.empty() && IsFeedColumn(declaration.sequence_by.front());
}

io::Input WithKeyColumns(const Context& context, io::Input source, const CdcOptions& options,
                         const CdcDeclaration& declaration) {
  if (!options.debezium || source.IsBlank() ||
      !std::ranges::all_of(source.rows->column_names(), debezium::IsEnvelopeColumn))
    return source;
  std::map<std::string, keys::Computed> key;
  for (const std::string& name : declaration.key)
    key[name] = keys::Constant(Ok(arrow::MakeArrayOfNull(arrow::null(), 1)));
  source.rows = keys::WithColumns(context, source.rows, std::move(key));
  return source;
}

std::vector<keys::Term> SequenceTerms(const CdcOptions& options, const io::Input& source,
                                      CdcDeclaration& declaration) {
  std::vector<std::string>& texts = declaration.sequence_by;
  if (declaration.from_snapshots) return {};
  if (options.debezium) {
    // Rows that are flat already have no log to tell their sequence by.
    for (const auto log :
         {debezium::Log::kPostgres, debezium::Log::kBinlog, debezium::Log::kOther}) {
      if (texts.empty() && HasNames(source.rows->column_names(), debezium::DefaultSequence(log)))
        texts = debezium::DefaultSequence(log);
    }
    for (std::string& text : texts) text = debezium::FlatColumn(text, source.rows->column_names());
    declaration.effective_time =
        debezium::FlatColumn(declaration.effective_time, source.rows->column_names());
  }
  if (texts.empty() && options.change_feed) texts = {table::kFeedVersionColumn};
  RefuseIf(texts.empty(), "nothing says in which order the events happened",
           "add `--sequence-by COLUMN`, or `--snapshot-version N` for a whole snapshot");
  return keys::Terms(texts, types::View::kOrdered);
}

Rule EventOrder(const CdcDeclaration& declaration) {
  std::vector<std::string> terms = declaration.sequence_by;
  if (!declaration.effective_time.empty()) terms.push_back(declaration.effective_time);
  return Rule::Latest(terms);
}

std::vector<std::string> UnstoredColumns(const CdcOptions& options,
                                         const CdcDeclaration& declaration,
                                         const io::Input& source) {
  std::vector<std::string> unstored = ColumnsToLeaveOut(source, options.except);
  const std::vector<std::string>& names = source.rows->column_names();
  std::vector<std::string> chosen;
  for (const auto* list : {&options.columns, &declaration.key}) {
    for (const std::string& name : *list)
      chosen.push_back(names[RequireName(names, Unquote(name), source.rows->name())]);
  }
  for (const std::string& name : names) {
    const bool is_extra = (options.debezium && debezium::IsEnvelopeColumn(name)) ||
                          (options.change_feed && IsFeedColumn(name));
    if ((is_extra || !options.columns.empty()) && std::ranges::count(chosen, name) == 0)
      unstored.push_back(name);
  }
  return unstored;
}

std::unique_ptr<Events> ReadEvents(const Context& context, const CdcOptions& options,
                                   const CdcDeclaration& declaration, const io::Input& source,
                                   const table::Definition& table, const table::Definition& state,
                                   bool tolerate, const FeedReading& feed) {
  const RowId size = source.rows->size();
  const std::string delete_when =
      Condition(context, source, options.delete_when, declaration.delete_when);
  const std::string truncate_when =
      Condition(context, source, options.truncate_when, declaration.truncate_when);
  std::vector<std::string> used = declaration.sequence_by;
  used.insert(used.end(), {delete_when, truncate_when, options.where, declaration.effective_time});
  auto events = std::make_unique<Events>(
      Events{.batch = BindBatch(context, source, table, {declaration.key, EventOrder(declaration)},
                                UnstoredColumns(options, declaration, source),
                                ColumnsUsedBy(context, source, used)),
             .deletes = RowSet(size),
             .upserts = RowSet(size),
             .retractions = RowSet(size),
             .replacements = RowSet(size),
             .delete_when = delete_when,
             .truncates = RowSet(size),
             .null_sequences = RowSet(size)});
  Batch& batch = events->batch;
  const types::RowSource& typed = *batch.input.rows;
  events->rows = SelectRows(context, batch.input, feed.has_winners ? "" : options.where);
  if (options.debezium) debezium::AdmitTombstones(context, typed, options.where, events->rows);
  events->count = events->rows.Count();
  events->forgotten = table::RemoveForgotten(context, table, typed, events->rows);
  if (options.change_feed) ReadChangeTypes(context, declaration, feed.has_winners, *events);
  if (options.debezium) {
    std::vector<RowSet> operations = SplitByValue(
        context, typed, events->rows, debezium::kOperationColumn, {"d", "t", "c", "r", "u"});
    events->deletes = std::move(operations[0]);
    events->truncates = std::move(operations[1]);
  }
  if (!delete_when.empty())
    events->deletes.AddAll(keys::RowsWhere(context, typed, events->rows, delete_when));
  if (!truncate_when.empty())
    events->truncates.AddAll(keys::RowsWhere(context, typed, events->rows, truncate_when));
  events->rows.RemoveAll(events->truncates);
  events->upserts.AddAll(events->rows);
  events->upserts.RemoveAll(events->deletes);

  std::map<std::string, keys::Computed> hidden = BookkeepingColumns(*events);
  const auto add = [&](const std::string& column, const std::string& text) {
    const TypePtr type = state.schema()->GetFieldByName(column)->type();
    hidden[column] = {
        {text, type->id() == arrow::Type::STRING ? types::View::kStored : types::View::kOrdered,
         type}};
  };
  for (std::size_t i = 0; i < declaration.sequence_by.size(); ++i)
    add(SequenceColumn(i), declaration.sequence_by[i]);
  if (feed.version_offset > 0)
    add(SequenceColumn(0), Str("{} + {}", table::kFeedVersionColumn, feed.version_offset));
  if (options.snapshot_version)
    hidden[SequenceColumn(0)] = keys::Constant(*options.snapshot_version);
  if (!declaration.effective_time.empty()) add(kEffectiveColumn, declaration.effective_time);
  const auto* envelopes = debezium::EventRows::Behind(*source.rows);
  if (envelopes != nullptr && declaration.KeepsEvents()) {
    hidden[kPositionColumn] = {.make =
                                   std::bind_front(&debezium::EventRows::ReadPositions, envelopes)};
    events->ordering = std::make_shared<debezium::Ordering>(debezium::Ordering{
        .follows_log = declaration.order == kLogOrder && options.sequence_by.empty(),
        .trusts_arrival = options.in_order,
        .sequence_by = declaration.sequence_by});
  }
  events->as_read = batch.input;
  batch.input.rows = keys::WithColumns(context, batch.input.rows, std::move(hidden));
  RejectNullEvents(context, declaration, state, tolerate, *events);
  return events;
}

std::unique_ptr<Events> DeletesOf(const Context& context, const CdcDeclaration& declaration,
                                  const io::Input& table, RowSet rows,
                                  std::map<std::string, keys::Computed> times) {
  auto events = std::make_unique<Events>(
      Events{.batch = {.key = declaration.key}, .rows = rows.Copy(), .deletes = std::move(rows)});
  events->retractions = RowSet(events->rows.size());
  events->replacements = RowSet(events->rows.size());
  std::map<std::string, keys::Computed> hidden = BookkeepingColumns(*events);
  hidden.merge(times);
  hidden[kAbsentColumn] = keys::Constant(Ok(arrow::MakeArrayOfNull(arrow::utf8(), 1)));
  events->batch.input = {keys::WithColumns(context, table.rows, std::move(hidden))};
  return events;
}

}  // namespace lakekey::apply
