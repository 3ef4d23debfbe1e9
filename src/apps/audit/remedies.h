#pragma once

#include "apps/audit/relations.h"

// Each function fills in how to fix a finding and how to prevent it: `remedy`, `command` and
// `prevention`. A command changes a Delta table by a commit that can be undone, and never a file.
namespace lakekey::audit {

void AdviseOnDuplicates(const Table& table, const AuditKey& key, AuditFinding& finding);
void AdviseOnNullKeys(const Table& table, const AuditKey& key, AuditFinding& finding);
void AdviseOnOverlaps(const Table& table, AuditFinding& finding);
/// Advises on a join that matches every version of a row.
void AdviseOnHistory(const Table& table, const AuditKey& key, AuditFinding& finding);
void AdviseOnOrphans(const Relation& relation, AuditFinding& finding);
void AdviseOnUnreadable(const Table& table, AuditFinding& finding);
void AdviseOnUnchecked(const Relation& relation, AuditFinding& finding);

}  // namespace lakekey::audit
