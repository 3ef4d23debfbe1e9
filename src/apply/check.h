#pragma once

#include <memory>
#include <string>

#include "io/input.h"
#include "io/sink.h"
#include "lakekey/check.h"
#include "lakekey/key.h"
#include "table/snapshot.h"

// Checks as a step of other commands.
namespace lakekey::apply {

/// Checks a table version that is already open, or is yet to be committed.
CheckReport CheckTable(const Context& context, const CheckOptions& options,
                       const table::SnapshotPtr& snapshot);

/// Checks a source that is already open. Uses earlier proofs, and stores none.
CheckReport CheckInput(const Context& context, const CheckOptions& options, const io::Input& input);

/// Like CheckInput, but stores what it proves.
CheckReport CheckAndProve(const Context& context, const CheckOptions& options,
                          const io::Input& input);

/// Whether the options leave the key and references to the table's declarations.
bool NamesNoKey(const CheckOptions& options);

/// What a failed check found, with examples, for an error message.
std::string DescribeFailure(const CheckReport& report);
/// Opens an OUT. A table there refuses rows that would break the keys it declares.
std::unique_ptr<io::Sink> OpenOutput(const Context& context, const Output& output,
                                     io::TableRules rules = {});

}  // namespace lakekey::apply
