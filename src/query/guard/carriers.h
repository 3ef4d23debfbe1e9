#pragma once

#include <optional>

#include "query/guard/measure.h"

namespace lakekey::query {

/// Whether rows that give the term can lack a row of the relation.
bool MayLack(const Term& term, const Relation& relation, const Relation& block);

/// Says at which grains a term may be counted. docs/guard.md has the rule.
class Carriers {
 public:
  Carriers(Prober& prober, GrainTracer& tracer)
      : prober_(prober), model_(prober.model()), tracer_(tracer) {}

  /// The grains that are worth a try, the likeliest first.
  Grains Candidates(const Aggregate& aggregate, const Term& term);
  /// Whether the term is right if this candidate is not repeated. It may read columns.
  bool MayCarry(const Aggregate& aggregate, const Term& term, const Grain& grain);
  /// The one grain that a term has whatever else is joined: that which determines all its factors.
  std::optional<Grain> FinestGrain(const Aggregate& aggregate, const Term& term);

 private:
  bool Determines(const Grain& grain, const Relation& relation, const Relation& block);
  bool LooksUp(const Aggregate& aggregate, const Grain& grain, const Factor& factor);
  bool IsJoinedOnItsKey(const Grain& grain, const Factor& amount, const Relation& block);
  bool HasStrayVersions(const Grain& grain, const Relation& partner);
  bool IsVersionsOf(const Grain& grain, const Factor& factor, const Relation& block);

  Prober& prober_;
  const Model& model_;
  GrainTracer& tracer_;
};

}  // namespace lakekey::query
