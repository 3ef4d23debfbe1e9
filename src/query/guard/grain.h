#pragma once

#include "query/model.h"

// The grain of a value or a row: whose rows it comes from. The answers are tables, and blocks that
// make new rows.
namespace lakekey::query {

/// The relations whose values an expression takes. Conditions within it do not count.
Relations Measured(const Model& model, const Node& expression);
/// The same for an expression over the groups of `block`, which its aggregates measure.
Relations MeasuredInGroups(const Model& model, const Relation& block, const Node& expression);

/// The relations whose rows together make a row of this one.
Relations Leaves(const Relation& relation);
/// The relations whose rows make a joined row of a SELECT.
Relations JoinedLeaves(const Relation& block);

/// The relations within `block` whose rows identify a row of `relation`: itself, and if it is
/// lateral, the relations that it uses.
Relations Identity(const Model& model, const Relation& relation, const Relation& block);

/// Whether the two are in different branches of a union, so that no row has both.
bool AreExclusive(const Relation& a, const Relation& b);

}  // namespace lakekey::query
