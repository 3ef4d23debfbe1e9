#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "sql/postgres/types.h"

/// The objects that Postgres itself brings and drivers look up, under Postgres's numbers.
namespace lakekey::serve {

using ObjectId = std::int64_t;

inline constexpr ObjectId kDatabaseOid = 5;
/// The role that owns everything. Nobody has its rights.
inline constexpr ObjectId kOwnerOid = 10;
inline constexpr const char* kOwnerName = "lakekey";
/// The role of the connection's user, who sees no other.
inline constexpr ObjectId kUserOid = 16'383;

/// What pg_type has beyond sql::postgres::TypeInfo.
struct BuiltinType {
  sql::postgres::Type type;
  std::string name;
  char alignment = 'i';
  char storage = 'p';
  ObjectId element = 0;
  ObjectId collation = 0;
  ObjectId btree_class = 0;  ///< In pg_opclass.
  // In pg_proc:
  ObjectId input = 0;
  ObjectId output = 0;
  ObjectId receive = 0;
  ObjectId send = 0;
  ObjectId modifier_input = 0;
  ObjectId modifier_output = 0;
  ObjectId subscript = 0;
};

/// A function that a type or an access method names. Queries cannot call it.
struct BuiltinFunction {
  ObjectId oid = 0;
  std::string name;
  ObjectId result = 0;
  std::vector<ObjectId> parameters;
};

std::span<const BuiltinType> BuiltinTypes();
const BuiltinType& BuiltinTypeOf(const sql::postgres::Type& type);
std::span<const BuiltinFunction> BuiltinFunctions();
/// Null if there is none.
const BuiltinFunction* FindBuiltinFunction(ObjectId oid);

}  // namespace lakekey::serve
