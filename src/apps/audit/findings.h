#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "apps/audit/relations.h"

namespace lakekey::audit {

/// Describes what is wrong with the tables and relations, the most severe first.
std::vector<AuditFinding> ListFindings(const Tables& tables,
                                       const std::vector<Relation>& relations);

/// Fills in Table::key_findings.
void CheckFurtherKeys(Table& table);
/// The `key add` commands for the keys and joins that hold and are not declared: keys first.
std::vector<std::string> ListDeclarations(std::span<const std::unique_ptr<Table>> tables,
                                          const std::vector<Relation>& relations);
/// The link as `--references` takes it.
std::string ReferenceText(const Link& link);

// Each function below fills in how to fix a finding and how to prevent it: `remedy`, `command` and
// `prevention`. A command changes a Delta table by a commit that can be undone, and never a file.
void AdviseOnDuplicates(const Table& table, const AuditKey& key, AuditFinding& finding);
void AdviseOnNullKeys(const Table& table, const AuditKey& key, AuditFinding& finding);
void AdviseOnOverlaps(const Table& table, AuditFinding& finding);
/// Advises on a join that matches every version of a row.
void AdviseOnHistory(const Table& table, const AuditKey& key, AuditFinding& finding);
void AdviseOnOrphans(const Relation& relation, AuditFinding& finding);
void AdviseOnUnreadable(const Table& table, AuditFinding& finding);
void AdviseOnUnchecked(const Relation& relation, AuditFinding& finding);

}  // namespace lakekey::audit
