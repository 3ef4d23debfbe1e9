#pragma once

#include "apply/quarantine.h"
#include "base/context.h"
#include "base/error.h"
#include "io/input.h"
#include "io/sink.h"
#include "keys/kernel.h"
#include "lakekey/dedup.h"

namespace lakekey::apply {

/// What a dedup would do to one reading of its source.
struct DedupPlan {
  RowSet kept;
  RowSet removed;
  DedupReport report;
};

inline Message NullKeysHint() {
  return Msg("`--null-keys keep` leaves those rows alone; `--null-keys group` makes NULL a key");
}

/// Refuses options that contradict each other.
void ValidateDedup(const DedupOptions& options);
NullKeys NullKeysOf(const DedupOptions& options);
/// Whether rows would be destroyed although nothing says which to keep.
bool HasNoRule(const DedupOptions& options);
keys::DedupSpec DedupSpecOf(const DedupOptions& options, const io::Input& input,
                            const io::Sink* sink);

/// Applies the rule and its safeguards. `sink`, if any, is where the kept rows will go.
DedupPlan PlanDedup(const Context& context, const DedupOptions& options, const io::Input& input,
                    const io::Sink* sink);

/// The options with the key and the rule that the input declares, where they give none.
DedupOptions WithDeclaredKey(DedupOptions options, const io::Input& input);

RejectedRows RejectsOf(const DedupOptions& options, const io::Input& input, const DedupPlan& plan);

/// Opens the table of an in-place run. Refuses a source that is not a table's latest version.
table::SnapshotPtr OpenLatest(const Context& context, const Source& source);

table::Operation DescribeDedup(const DedupReport& report, const std::string& where);

}  // namespace lakekey::apply
