#pragma once

// The committers of tables whose commits count once the catalog has ratified them. They borrow
// the context.

#include <memory>
#include <string>
#include <string_view>

#include "catalog/unity/directory.h"
#include "table/committer.h"

namespace lakekey::catalog::unity {

/// Stages a commit, has it ratified, and publishes it.
std::unique_ptr<table::Committer> NewManagedCommitter(const Context& context, delta::LogPtr log,
                                                      Entry entry);

/// Writes version 0 in the reserved place, and has the catalog give it the name.
std::unique_ptr<table::Committer> NewCreatingCommitter(const Context& context, delta::LogPtr log,
                                                       std::shared_ptr<Reservation> reservation);

/// Removes a file that no version names. A failure only leaves it there.
void Discard(storage::Storage& files, const std::string& path);

[[noreturn]] void RefuseSetting(const std::string& table, std::string_view key);

}  // namespace lakekey::catalog::unity
