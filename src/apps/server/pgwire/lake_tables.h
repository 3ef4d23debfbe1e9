#pragma once

#include <memory>
#include <string>

#include "query/lake.h"
#include "sql/postgres/environment.h"

namespace lakekey::query {
class LakeTable;
}

namespace lakekey::serve {

/// Postgres has one level of schemas. The lake's own folder is "public", and a/b is "a.b".
inline constexpr const char* kTopSchema = "public";
std::string SchemaOf(const query::TableName& name);

/// A table of the lake as Postgres's SQL sees it. Its columns have the types that sync gives them,
/// but a list of plain values is an array.
sql::postgres::Table DescribeTable(const query::LakeEntry& entry,
                                   const std::shared_ptr<query::LakeTable>& table);

}  // namespace lakekey::serve
