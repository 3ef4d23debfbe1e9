#pragma once

#include "apps/audit/table.h"
#include "keys/kernel.h"

// Exact counts of a key's duplicates, cached for as long as the table is unchanged.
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

}  // namespace lakekey::audit
