#pragma once

#include "query/model.h"

// The model has a copy of a query for each use of a view or a WITH clause, and for each column of
// an UNPIVOT. What two copies compute is one value, which a union must not bring twice.
namespace lakekey::query {

/// Of a block within a union, the id of the first there with the same definition. Else its own.
int FirstCopy(const Model& model, const Relation& block);
/// The relation, and its copies for the other columns of an UNPIVOT.
Relations WithUnpivotedCopies(const Model& model, const Relation& relation);

}  // namespace lakekey::query
