#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "sql/spark/pipeline/statements.h"

namespace lakekey::query {
class Lake;
}

namespace lakekey::pipeline {

struct Step {
  const Statement* statement = nullptr;
  const Name* target = nullptr;  ///< Null for a SELECT.
  std::string kind;
  std::vector<std::string> inputs;     ///< For people.
  std::vector<std::size_t> after;      ///< The earlier steps that must succeed first.
  std::vector<const Source*> sources;  ///< The tables and files that it reads, also through views.
};

/// Resolves names, attaches flows to their streaming tables, and returns the steps of the DAG in
/// topological order. They point into `statements`. Views and flows are not steps. Throws
/// LocatedError for an unknown table, a name that is defined twice, or a cycle.
std::vector<Step> PlanSteps(std::vector<Statement>& statements, const query::Lake& lake);

/// Visits the sources of a query, and of the views that it reads, each view once.
void ForEachSource(const Query& query, const std::function<void(const Source&)>& visit);

}  // namespace lakekey::pipeline
