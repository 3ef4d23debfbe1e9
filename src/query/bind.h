#pragma once

#include <memory>

#include "query/scope.h"

namespace lakekey::query {

/// Resolves the names of a query, which the model then borrows. Throws BindFailure.
std::unique_ptr<Model> Bind(Expansion& expansion);

}  // namespace lakekey::query
