#include "apply/quarantine.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/type.h>

#include <algorithm>
#include <filesystem>

#include "apply/evolution.h"
#include "apply/rows.h"
#include "base/arrow_status.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "io/file_names.h"
#include "io/file_sink.h"
#include "io/kafka.h"
#include "storage/storage.h"
#include "types/batch.h"

namespace lakekey::apply {
namespace {

namespace fs = std::filesystem;

// A property of the quarantine table, for each run whose commit is not yet known to have landed.
// The name ends in the run's id, and the value is "ID@PATH@BOOKMARK", with the
// bookmark of the run's base, or "PATH@0" for a table that the run was to create.
constexpr std::string_view kPendingPrefix = "lakekey.pending.v1.";

std::string AsFolder(const std::string& path) {
  if (io::IsKafka(path)) return path + "/";
  return storage::JoinPath(storage::Canonical(path), "");
}

// Rows that were sent to such an output cannot be taken back.
bool IsStream(const Output& output) { return output.stream != nullptr || io::IsPipe(output.path); }

bool IsSameEndpoint(const std::string& a, const std::string& b) {
  if (a.empty() || b.empty()) return false;
  return io::IsKafka(a) || io::IsKafka(b) ? a == b : storage::IsSamePlace(a, b);
}

// Runs a step whose failure leaves only surplus rows in the quarantine.
void CleanUpOrWarn(const Context& context, const std::string& path,
                   const std::function<void()>& step) {
  try {
    step();
  } catch (const std::exception& error) {
    context.Warn(Str("{} may hold rows of a run that changed nothing: {}", path, error.what()));
  }
}

}  // namespace

bool IsQuarantineColumn(const std::string& name) {
  return name == kReasonColumn || name == kRunColumn;
}

Quarantine::Quarantine(const Context& context, Output output, const std::string& source,
                       const std::string& target)
    : context_(context),
      output_(std::move(output)),
      is_table_(io::FormatOf(output_) == Format::kDelta) {
  if (IsSameEndpoint(output_.path, source) || IsSameEndpoint(output_.path, target)) {
    throw Error(ErrorKind::kUsage,
                Str("the quarantine and the {} are the same place",
                    IsSameEndpoint(output_.path, source) ? "source" : "output"),
                "give the quarantine its own path");
  }
  if (!IsStream(output_) && !target.empty() && !io::IsPipe(target)) {
    // The output may be a table or a folder that this very command makes or replaces.
    const std::string ours = AsFolder(output_.path);
    const std::string theirs = AsFolder(target);
    if (ours.starts_with(theirs) || theirs.starts_with(ours)) {
      throw Error(ErrorKind::kUsage,
                  Str("one of {} and {} lies inside the other, where it could be deleted",
                      output_.path, target),
                  "put the quarantine beside the output");
    }
  }
  if (is_table_) {
    output_.append = true;
    output_.overwrite = false;
    const table::SnapshotPtr existing = catalog::FindTable(context, output_.path);
    if (existing && !FindName(existing->definition()->column_names(), kRunColumn)) {
      throw Error(
          ErrorKind::kExists,
          Str("{} is a table, but no quarantine: it has no column {}", output_.path, kRunColumn),
          "give the quarantine a new path");
    }
  }
  io::OpenSink(context, output_);
}

void Quarantine::Store(const RejectedRows& rejects, const std::string& run,
                       const std::string& pending) {
  Output output = output_;
  if (is_table_ && !pending.empty()) {
    output.properties.emplace_back(std::string(kPendingPrefix) + run, pending);
  }
  SchemaPtr stored;
  const auto evolve = [&](const table::SnapshotPtr& base, table::Transaction& transaction) {
    EvolveToSchema(context_, base, stored, types::Evolution::kWiden, transaction);
  };
  const auto sink = io::OpenSink(context_, output, {.add_columns = true, .begin = evolve});
  const io::Input& input = *rejects.input;
  std::vector<keys::Term> terms = OutputColumns(input, *sink, rejects.key);
  std::erase_if(terms, [](const keys::Term& term) { return IsQuarantineColumn(term.text); });
  WidenTerms(context_, *input.rows, terms);
  const keys::Projection columns(context_, *input.rows, terms);
  stored = columns.schema();
  RowSet rows(input.rows->size());
  for (const Rejected& group : rejects.groups) rows.AddAll(*group.rows);

  io::Feed feed = MakeFeed(columns, rows);
  arrow::FieldVector fields = feed.schema->fields();
  fields.push_back(arrow::field(kReasonColumn, arrow::utf8()));
  fields.push_back(arrow::field(kRunColumn, arrow::utf8()));
  feed.schema = arrow::schema(std::move(fields));
  feed.read = [&](std::size_t part, const io::Feed::Visitor& visit) {
    columns.ReadPart(part, rows, [&](const BatchPtr& batch, RowIds ids) {
      arrow::StringBuilder reasons;
      for (const RowId row : ids) {
        const auto has_row = [&](const Rejected& group) { return group.rows->Contains(row); };
        Ok(reasons.Append(std::ranges::find_if(rejects.groups, has_row)->reason));
      }
      std::vector<ArrayPtr> arrays = batch->columns();
      arrays.push_back(Ok(reasons.Finish()));
      arrays.push_back(Ok(arrow::MakeArrayFromScalar(arrow::StringScalar(run), std::ssize(ids))));
      visit(types::MakeBatch(feed.schema, batch->num_rows(), std::move(arrays)));
    });
  };
  sink->Stage(feed);
  bytes_written_ = sink->Publish().bytes;
}

void Quarantine::Close(const std::vector<std::string>& landed,
                       const std::vector<std::string>& failed) {
  // An interrupted command still has to tidy up.
  const Context context({.threads = context_.threads(),
                         .memory_limit_bytes = context_.memory_limit_bytes(),
                         .temp_dir = context_.temp_dir(),
                         .allow_spark_writers = context_.resources().allow_spark_writers});
  const auto attempt = [&](const table::SnapshotPtr& snapshot) {
    table::Transaction transaction(context, snapshot);
    for (const auto* runs : {&landed, &failed}) {
      for (const std::string& run : *runs) {
        transaction.UnsetProperty(std::string(kPendingPrefix) + run);
      }
    }
    if (failed.empty()) return transaction.Commit({.name = "SET TBLPROPERTIES"});
    const table::TableSource table(context, *snapshot);
    RowSet rows(table.size());
    keys::Projection(context, table, {{kRunColumn}})
        .ForEach(table.LiveRows(), "withdrawing rows", [&](const BatchPtr& batch, RowIds ids) {
          const arrow::StringArray runs(types::Decode(batch->column(0))->data());
          for (std::int64_t i = 0; i < runs.length(); ++i) {
            if (std::ranges::count(failed, runs.GetView(i)) > 0) rows.Add(ids[i]);
          }
        });
    transaction.Delete(table, rows);
    return transaction.Commit({.name = "DELETE", .metrics = {{"numDeletedRows", rows.Count()}}});
  };
  table::RetryOnLostRace(context, catalog::OpenTable(context, output_.path), attempt);
}

void Quarantine::RollBack(const std::string& run) {
  bytes_written_ = 0;
  if (IsStream(output_)) return;
  CleanUpOrWarn(context_, output_.path, [&] {
    if (is_table_) {
      Close({}, {run});
    } else if (storage::IsRemote(output_.path)) {
      storage::Storage& store = storage::For(output_.path);
      if (!io::FormatOf(output_.path)) {
        for (const storage::Entry& entry : store.List(output_.path, ""))
          store.Delete(storage::JoinPath(output_.path, entry.name));
      }
      store.Delete(output_.path);
    } else {
      fs::remove_all(output_.path);
    }
  });
}

void Quarantine::StoreBefore(const RejectedRows& rejects, const std::string& run,
                             const std::function<void()>& publish) {
  Store(rejects, run, "");
  try {
    publish();
  } catch (const Error& error) {
    // After an I/O error the output may be in place, and may have replaced the source.
    if (error.kind() != ErrorKind::kInDoubt && error.kind() != ErrorKind::kIo) RollBack(run);
    throw;
  }
}

table::CommitResult Quarantine::Commit(const RejectedRows& rejects, const table::SnapshotPtr& base,
                                       table::Transaction& transaction,
                                       const table::Operation& operation) {
  RefuseIf(IsStream(output_), "rows sent down a pipe cannot be withdrawn if the commit fails",
           "give `--quarantine` a file or a table");
  // A file that is to be overwritten must not go on showing an earlier run's rows.
  const bool replaces = output_.overwrite && storage::For(output_.path).Stat(output_.path);
  const auto is_empty = [](const Rejected& group) { return group.rows->Count() == 0; };
  if (!replaces && std::ranges::all_of(rejects.groups, is_empty)) {
    table::CommitResult result = transaction.Commit(operation);
    Recover(*result.snapshot);
    return result;
  }
  transaction.Stage();
  const std::string& run = transaction.id();
  const table::Definition& table = *transaction.definition();
  const std::string pending =
      base ? Str("{}@{}@{}", table.id(), AsFolder(table.path()), base->version().bookmark())
           : AsFolder(table.path()) + "@0";
  // With nothing to commit, the next version is another writer's, and says nothing of this run.
  Store(rejects, run, transaction.IsEmpty() ? "" : pending);
  table::CommitResult result;
  try {
    result = transaction.Commit(operation);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInDoubt) RollBack(run);
    throw;
  }
  if (result.lost_race()) RollBack(run);
  Recover(*result.snapshot);
  return result;
}

void Quarantine::Recover(const table::Snapshot& target) {
  if (!is_table_) return;
  CleanUpOrWarn(context_, output_.path, [&] {
    const table::SnapshotPtr quarantine = catalog::FindTable(context_, output_.path);
    if (!quarantine) return;
    // A copy of a table has its id.
    const std::string ours = Str("{}@{}@", target.definition()->id(), AsFolder(target.path()));
    std::vector<std::string> landed;
    std::vector<std::string> failed;

    for (const auto& [name, value] : quarantine->definition()->properties()) {
      if (!name.starts_with(kPendingPrefix) ||
          !(value.starts_with(ours) || value == AsFolder(target.path()) + "@0"))
        continue;
      const auto bookmark = ParseInteger(value.substr(value.rfind('@') + 1));
      const auto version =
          bookmark ? target.Successor(table::SnapshotId::FromBookmark(*bookmark)) : std::nullopt;
      if (!version) continue;
      const std::string run = name.substr(kPendingPrefix.size());
      // If the history has forgotten that version, keeping the rows is the safe side.
      const auto commit = target.FindCommit(*version);
      (!commit || commit->transaction_id == run ? landed : failed).push_back(run);
    }
    if (!landed.empty() || !failed.empty()) Close(landed, failed);
  });
}

}  // namespace lakekey::apply
