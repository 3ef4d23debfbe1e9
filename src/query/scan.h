#pragma once

#include <memory>
#include <string>
#include <vector>

#include "query/table_subset.h"

namespace lakekey::query {

/// The folder in which DuckDB may open the files of this lake. Empty if it may open none.
std::string ReadableFolder(const Lake& lake);

struct TableScan {
  std::string sql;
  std::shared_ptr<const NativeFiles> files;  ///< Null if DuckDB opens none.
};

/// The query behind TableSubset::View. DuckDB reads the Parquet files itself where it would see
/// just what lakekey does, and otherwise pulls the rows from lakekey's readers. The query needs
/// `registrations`.
TableScan PlanScan(Workspace& workspace, const TableSubset& subset,
                   std::vector<sql::Registration>& registrations);

}  // namespace lakekey::query
