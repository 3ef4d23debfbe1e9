#pragma once

#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "query/emit.h"
#include "query/key_lookup.h"

// The passes over a query whose views are expanded, in the order in which the Engine runs them.
namespace lakekey::query {

/// The query may be valid, but lakekey cannot follow it. The text completes "it uses …".
class BindFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Resolves the names of a query, which the model then borrows. Throws BindFailure.
std::unique_ptr<Model> Bind(sql::Connection& connection, Expansion& expansion);

/// Predicate pushdown and file skipping. Gives each table the files that can hold a row which the
/// query's filters pass, going by partition values and a Delta table's statistics. Without a model,
/// that is all of them.
void ChooseFiles(Workspace& workspace, Expansion& query, const Model* model);

/// By the names of their views, the tables whose filters confine them to keys that an index finds.
std::map<std::string, KeyLookup> LookUpKeys(Workspace& workspace, const Expansion& query,
                                            const Model* model);

/// The positions of the files that ChooseFiles would give one table, if its filters say anything.
std::optional<std::vector<std::size_t>> FilesThatPass(Workspace& workspace, const Model& model,
                                                      const TableRef& ref);

/// Refuses a query whose result depends on the collation of a table's column. Without a model that
/// cannot be told, and the query is refused if it may use such a column at all.
void RefuseCollations(const Expansion& query, const Model* model);

/// The join guard. Checks a query, and adds what it finds to the report or throws kViolation, as
/// the options say. With OnFanout::kFix it leaves out the duplicates of the tables that offend, and
/// returns the query with its aggregates repaired, if any needs that. Without a model,
/// `bind_failure` says what the query uses that stood in its way.
std::optional<BlockRows> GuardQuery(Workspace& workspace, Expansion& query, const Model* model,
                                    const std::string& bind_failure, const QueryOptions& options,
                                    QueryReport& report);

/// Takes from the model the joins and DISTINCTs that proven keys make needless, and describes each.
std::vector<std::string> Rewrite(Workspace& workspace, Model& model);

}  // namespace lakekey::query
