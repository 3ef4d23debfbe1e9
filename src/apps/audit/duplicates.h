#pragma once

#include "apps/audit/names.h"
#include "apps/audit/table.h"
#include "keys/kernel.h"

// A table's keys and their duplicates. Counts are exact, and cached while the table is unchanged.
namespace lakekey::audit {

/// Counts the duplicates of `columns`, or of whole rows if it is empty. The caller adds evidence.
AuditKey CountKey(Table& table, const Columns& columns);

/// Whether the columns are unique and never NULL. Cheaper than CountKey when many rows repeat.
bool IsUnique(Table& table, const Columns& columns);

/// Checks the table's declared key, incrementally where it has a proof.
AuditKey CheckDeclaredKey(Table& table);

/// Groups rows that share the key, or with no columns, identical rows.
keys::DedupSpec DedupSpecOf(const types::RowSource& source, const Columns& columns);

std::vector<AuditExample> ExamplesOf(const keys::Projection& key,
                                     std::span<const keys::KeyRows> worst);

/// Primary key inference: checks each table's declared key, or else guesses its keys. A column with
/// duplicates counts as a key only if its name or its use says so, and a foreign key never does.
void InferKeys(const Tables& tables, const NameIndex& names);

/// Counts a repeated key in earlier versions of a Delta table, and finds by bisection the commits
/// that added to its duplicates. Versions that can no longer be read are skipped.
void TraceVersions(Table& table, AuditKey& key);

}  // namespace lakekey::audit
