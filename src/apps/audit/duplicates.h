#pragma once

#include "apps/audit/table.h"
#include "keys/kernel.h"

// Exact counts of a key's duplicates. Each is remembered for as long as the table is unchanged.
namespace lakekey::audit {

/// Of these columns, or with none of whole rows. The report says nothing of where the key is from.
AuditKey CountKey(Table& table, const Columns& columns);

/// Whether no row has a NULL in the columns or shares their values. It is cheaper than CountKey
/// where many do.
bool IsUnique(Table& table, const Columns& columns);

/// The key that the table declares, through its proofs.
AuditKey CheckDeclaredKey(Table& table);

/// Groups rows that share the key, or with no columns, identical rows.
keys::DedupSpec DedupSpecOf(const types::RowSource& source, const Columns& columns);

std::vector<AuditExample> ExamplesOf(const keys::Projection& key,
                                     std::span<const keys::KeyRows> worst);

}  // namespace lakekey::audit
