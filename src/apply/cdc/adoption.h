// What `--adopt` needs to know of a table that has rows and no usable hidden state.

#pragma once

#include "apply/cdc_declaration.h"
#include "index/key_index.h"

namespace lakekey::apply {

/// Completes a new declaration from the table: its kind and key, if it has SCD 2's columns.
void InferDeclaration(const CdcOptions& options, const table::Definition& table,
                      CdcDeclaration& declaration);
/// Takes out of a declaration the columns that another engine has dropped or renamed.
void FitDeclaration(const table::Definition& table, CdcDeclaration& declaration);

/// The hidden columns of the sequence and the effective time, as far as the table alone shows
/// their types. A sequence that it does not show is boolean until the first event: see IsUntyped.
SchemaPtr TimeColumnsOfTable(const table::Definition& table, const CdcDeclaration& declaration);
bool IsUntyped(const arrow::Schema& state);
/// Those hidden columns with the types that the starts of the table's SCD 2 versions have.
SchemaPtr WithPeriodTypes(const table::Definition& table, const SchemaPtr& times);

/// Throws kViolation unless the rows have their key and, under SCD 2, a history without overlaps.
/// Repeats of the key are left to RequireUniqueKey.
void RequireAdoptable(const Context& context, const CdcDeclaration& declaration,
                      index::KeyIndex& index, bool allows_null_keys);

}  // namespace lakekey::apply
