// Fields that an event lacks, as opposed to those that it has as NULL. What they mean must not
// depend on which other events share its run, so `--absent` decides. Without it, a run goes on only
// while both meanings give the same rows.

#pragma once

#include <string>

#include "apply/cdc/appliers.h"
#include "apply/merge/match.h"

namespace lakekey::apply {

/// Gives the events their hidden list of absent columns. Unless `tells_lacking`, a field that only
/// some of them lack is NULL, and a column that all lack keeps its value.
void MarkAbsentColumns(const Context& context, const CdcOptions& options,
                       const CdcDeclaration& declaration, const io::Input& source,
                       const table::Definition& table, bool tells_lacking, Events& events);

/// For a table that keeps no events: refuses the `upserts` if one lacks a field that has a value in
/// its stored row, or in an earlier one of the `losers`.
void RequireAbsenceHarmless(Targets& targets, const Events& events, const RowSet& upserts,
                            const RowSet& losers, const Matching& stored);

/// The error for an event that lacks `column`, whose key has a value there.
Error UndecidedAbsence(const std::string& event, const std::string& column);

}  // namespace lakekey::apply
