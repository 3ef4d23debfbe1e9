#pragma once

#include <vector>

#include "query/model.h"

// Predicate pushdown for the guard: which rows of a subquery can reach the result.
namespace lakekey::query {

/// Whether the relation, or one around it, has LIMIT 0 or a WHERE such as 1 = 0.
bool IsDiscarded(const Relation& relation);

/// Conditions that a SELECT's joined rows must meet to matter, from HAVING and from outside it.
std::vector<Node> OuterFilters(const Model& model, const Relation& block);

/// The keys of a SELECT's coarsest grouping sets, among those whose rows can reach the result.
std::vector<std::vector<Node>> CoarsestGroupings(const Model& model, const Relation& block);

}  // namespace lakekey::query
