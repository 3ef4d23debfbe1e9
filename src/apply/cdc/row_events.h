// The events that would have given a table's rows, from which its hidden state is rebuilt.

#pragma once

#include <vector>

#include "apply/cdc_declaration.h"
#include "types/arrow_fwd.h"

namespace lakekey::apply {

/// An upsert for each of `rows`, and under SCD 2 a delete for each end, with the columns of
/// `state` and in the order of their times. A sequence that the rows do not show is NULL, which
/// every event outranks.
BatchPtr EventsOfRows(const CdcDeclaration& declaration, const SchemaPtr& state,
                      const BatchPtr& rows);

/// The hidden columns whose values the starts and ends of SCD 2 versions hold.
std::vector<std::string> PeriodColumns(const arrow::Schema& state);
/// Starts or ends of versions, as the PeriodColumns of `state`.
std::vector<ArrayPtr> SplitTimes(const arrow::Schema& state, const ArrayPtr& times);

}  // namespace lakekey::apply
