#include "sql/postgres/runtime/registry.h"

#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/ranges.h"
#include "sql/duckdb/duckdb_api.h"
#include "sql/duckdb/fallible.h"
#include "sql/postgres/error.h"
#include "sql/postgres/runtime/scalar.h"
#include "sql/postgres/runtime/system_types.h"

namespace lakekey::sql::postgres {
namespace {

using RuntimeOverloads = std::vector<const RuntimeFunction*>;

const std::map<std::string_view, RuntimeOverloads>& RuntimeIndex() {
  static const auto kIndex = [] {
    std::map<std::string_view, RuntimeOverloads> index;
    for (const auto tables :
         {GeneralRuntime, NumberRuntime, TimeRuntime, TextRuntime, SystemRuntime}) {
      for (const auto table : tables()) {
        for (const RuntimeFunction& function : table) index[function.name].push_back(&function);
      }
    }
    return index;
  }();
  return kIndex;
}

Owned LogicalTypeOf(const scalar::TypeTree& tree) {
  if (tree.id == scalar::kDecimalId) {
    return Owned(DUCKDB(create_decimal_type)(38, tree.scale), {DUCKDB(destroy_logical_type)});
  }
  if (tree.children.empty()) return LogicalType(tree.id);
  const std::vector<Owned> children = Map(tree.children, LogicalTypeOf);
  std::vector<Handle> handles = Map(children, &Owned::get);
  if (tree.id == scalar::kListId) {
    return Owned(DUCKDB(create_list_type)(handles[0]), {DUCKDB(destroy_logical_type)});
  }
  std::vector<std::string> names;
  while (names.size() < handles.size()) names.push_back(Str("f{}", names.size() + 1));
  std::vector<const char*> texts = Map(names, [](const std::string& name) { return name.c_str(); });
  return Owned(DUCKDB(create_struct_type)(handles.data(), texts.data(), handles.size()),
               {DUCKDB(destroy_logical_type)});
}

// No exception may pass through the C API.
void RunRuntimeFunction(Handle info, Handle input, Handle output) {
  try {
    std::vector<scalar::Source> arguments;
    for (Index i = 0; i < DUCKDB(data_chunk_get_column_count)(input); ++i) {
      arguments.emplace_back(DUCKDB(data_chunk_get_vector)(input, i));
    }
    scalar::Sink result(output);
    static_cast<const RuntimeFunction*>(DUCKDB(scalar_function_get_extra_info)(info))
        ->run(arguments.data(), result, DUCKDB(data_chunk_get_size)(input));
  } catch (const std::exception& failure) {
    DUCKDB(scalar_function_set_error)(info, PgError::Of(failure).Encoded().c_str());
  }
}

void RegisterOverloads(Connection& connection, const RuntimeOverloads& overloads) {
  if (overloads[0]->install != nullptr) return overloads[0]->install(connection.handle());
  const std::string name(overloads[0]->name);
  const Owned set(DUCKDB(create_scalar_function_set)(name.c_str()),
                  {DUCKDB(destroy_scalar_function_set)});
  for (const RuntimeFunction* overload : overloads) {
    const Owned function(DUCKDB(create_scalar_function)(), {DUCKDB(destroy_scalar_function)});
    DUCKDB(scalar_function_set_name)(function.get(), name.c_str());
    const std::vector<Owned> types = Map(overload->signature(), LogicalTypeOf);
    DUCKDB(scalar_function_set_return_type)(function.get(), types[0].get());
    for (std::size_t i = 1; i < types.size(); ++i) {
      DUCKDB(scalar_function_add_parameter)(function.get(), types[i].get());
    }
    DUCKDB(scalar_function_set_special_handling)(function.get());
    MarkFallible(function.get());
    DUCKDB(scalar_function_set_extra_info)(function.get(), const_cast<RuntimeFunction*>(overload),
                                           nullptr);
    DUCKDB(scalar_function_set_function)(function.get(), RunRuntimeFunction);
    DUCKDB(add_scalar_function_to_set)(set.get(), function.get());
  }
  Require(DUCKDB(register_scalar_function_set)(connection.handle(), set.get()) == 0,
          Str("DuckDB takes the function {}", name));
}

}  // namespace

void Register(Connection& connection, const RuntimeFunction& function) {
  RegisterOverloads(connection, {&function});
}

bool IsRuntimeFunction(std::string_view name) { return RuntimeIndex().contains(name); }

void RuntimeRegistry::Provide(Connection& connection, std::string_view sql) {
  for (std::size_t at = sql.find("pg_"); at < sql.size(); at = sql.find("pg_", at)) {
    const std::size_t end = sql.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_", at);
    const auto found = RuntimeIndex().find(sql.substr(at, end - at));
    at = end;
    if (found == RuntimeIndex().end() || registered_.contains(found->first)) continue;
    RegisterOverloads(connection, found->second);
    registered_.insert(found->first);
  }
}

}  // namespace lakekey::sql::postgres
