#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "apps/server/pgwire/settings.h"
#include "base/context.h"
#include "query/engine.h"

namespace lakekey::serve {

/// How much must be known of the lake. Each level costs more than the last, and includes it.
enum class CatalogDetail : std::uint8_t { kNothing, kNames, kColumns, kKeys };

using OpenLatest = std::function<std::shared_ptr<query::LakeTable>(const query::LakeEntry&)>;

/// The lake's tables, columns and keys, from which the catalog is made. Borrows its arguments.
class CatalogData {
 public:
  CatalogData(const Context& context, const query::Lake& lake, const Settings& settings,
              OpenLatest open)
      : context_(context), lake_(lake), settings_(settings), open_(std::move(open)) {}

  /// A query for each of the plain tables lake_*, by name. What lies deeper is left empty.
  std::map<std::string, std::string> TableQueries(CatalogDetail detail);

 private:
  const Context& context_;
  const query::Lake& lake_;
  const Settings& settings_;
  OpenLatest open_;
  // The keys are proven again only when a table has changed.
  std::vector<std::shared_ptr<query::LakeTable>> proven_;
  std::string keys_;
};

}  // namespace lakekey::serve
