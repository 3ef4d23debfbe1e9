#pragma once

// Requests that change the catalog, in the terms of its Delta API.

#include <functional>
#include <optional>
#include <string>

#include "base/context.h"
#include "catalog/unity/api.h"
#include "catalog/unity/json.h"
#include "delta/snapshot.h"

namespace lakekey::catalog::unity {

/// How a change ended: with a `reply`, or else with an `error`.
struct Answer {
  Json reply;
  std::optional<Error> error;
  int status = 0;
  bool may_have_landed = false;  ///< Some attempt ended without a verdict.
};

/// A POST that is repeated while the server is busy. `when_throttled` runs before the attempt that
/// follows a 429. An Error, also one of that, is returned and not thrown.
Answer Propose(const std::string& action, const std::string& path, const Json& body,
               const std::function<void()>& when_throttled = {});

/// Propose, for updates that apply together, and only to the table of that id.
Answer ProposeUpdates(const std::string& action, const Table& table, const Json& updates,
                      const std::function<void()>& when_throttled = {});

/// Propose, for a new table at `uri` with the definition of that version.
Answer ProposeTable(const Name& name, const std::string& uri, const delta::Snapshot& snapshot);

/// The two updates that give the catalog these columns, and this partitioning.
Json ColumnUpdates(const delta::Metadata& metadata);

/// The updates that repeat what the actions change in the table's definition and domains.
Json UpdatesFor(const delta::Metadata& before, const delta::Actions& actions);

/// Runs a step that follows a commit, so that its failure can only be a warning.
bool TryAfterCommit(const Context& context, delta::Version version, const char* lack,
                    const std::function<void()>& step) noexcept;

}  // namespace lakekey::catalog::unity
