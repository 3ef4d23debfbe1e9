#pragma once

// External tables, whose log decides and whose entry in the catalog follows it.

#include <memory>

#include "catalog/unity/api.h"
#include "delta/snapshot.h"
#include "table/committer.h"

namespace lakekey::catalog::unity {

/// False if the name stands for that table already.
bool RegisterExternal(const Name& name, const delta::Snapshot& snapshot);

/// Commits with `by_put`, and then corrects the catalog's columns if they differ.
std::unique_ptr<table::Committer> NewExternalCommitter(const Context& context,
                                                       std::shared_ptr<const Table> table,
                                                       std::unique_ptr<table::Committer> by_put);

}  // namespace lakekey::catalog::unity
