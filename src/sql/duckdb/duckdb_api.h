#pragma once

// The part of DuckDB's C API that lakekey calls. The library's package has no headers, and the
// API is stable across 1.x. Every object of DuckDB's is an opaque pointer.

#include <cstdint>
#include <memory>

#include "base/lazy_library.h"

/// DUCKDB(query) is duckdb_query, from a library that is loaded on first use.
#define DUCKDB(name) LAKEKEY_LAZY("libduckdb.so", duckdb_##name)

struct ArrowArray;
struct ArrowSchema;

namespace lakekey::sql {

using Handle = void*;
using Index = std::uint64_t;
using State = int;  ///< 0 is success.

inline constexpr int kBooleanType = 1;
inline constexpr int kBigintType = 5;
inline constexpr int kHugeintType = 16;

struct RawResult {
  Index columns, rows, rows_changed;
  void *column_data, *message, *internal;
};

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
State duckdb_create_config(Handle* config);
State duckdb_set_config(Handle config, const char* name, const char* value);
void duckdb_destroy_config(Handle* config);
State duckdb_open_ext(const char* path, Handle* database, Handle config, char** error);
void duckdb_close(Handle* database);
State duckdb_connect(Handle database, Handle* connection);
void duckdb_disconnect(Handle* connection);
void duckdb_interrupt(Handle connection);
void duckdb_free(void* memory);
const char* duckdb_library_version();

State duckdb_query(Handle connection, const char* sql, RawResult* result);
State duckdb_prepare(Handle connection, const char* sql, Handle* statement);
const char* duckdb_prepare_error(Handle statement);
Index duckdb_prepared_statement_column_count(Handle statement);
const char* duckdb_prepared_statement_column_name(Handle statement, Index column);
Handle duckdb_prepared_statement_column_logical_type(Handle statement, Index column);
State duckdb_execute_prepared_streaming(Handle statement, RawResult* result);
void duckdb_destroy_prepare(Handle* statement);
const char* duckdb_result_error(RawResult* result);
Index duckdb_column_count(RawResult* result);
const char* duckdb_column_name(RawResult* result, Index column);
Handle duckdb_column_logical_type(RawResult* result, Index column);
Handle duckdb_fetch_chunk(RawResult result);
void duckdb_destroy_result(RawResult* result);

Handle duckdb_create_log_storage();
void duckdb_destroy_log_storage(Handle* storage);
void duckdb_log_storage_set_name(Handle storage, const char* name);
void duckdb_log_storage_set_extra_data(Handle storage, void* data, void (*destroy)(void*));
void duckdb_log_storage_set_write_log_entry(Handle storage,
                                            void (*write)(void* data, void* time, const char* level,
                                                          const char* type, const char* message));
State duckdb_register_log_storage(Handle database, Handle storage);

const char* duckdb_error_data_message(Handle error);
void duckdb_destroy_error_data(Handle* error);
Handle duckdb_create_logical_type(int id);
int duckdb_get_type_id(Handle type);
void duckdb_destroy_logical_type(Handle* type);
std::int64_t duckdb_get_int64(Handle value);
void duckdb_destroy_value(Handle* value);

Index duckdb_vector_size();
Index duckdb_data_chunk_get_size(Handle chunk);
void duckdb_data_chunk_set_size(Handle chunk, Index rows);
Handle duckdb_data_chunk_get_vector(Handle chunk, Index column);
void duckdb_destroy_data_chunk(Handle* chunk);
Handle duckdb_vector_get_column_type(Handle vector);
void* duckdb_vector_get_data(Handle vector);
void duckdb_vector_reference_vector(Handle to, Handle from);

void duckdb_connection_get_arrow_options(Handle connection, Handle* options);
void duckdb_destroy_arrow_options(Handle* options);
Handle duckdb_to_arrow_schema(Handle options, Handle* types, const char** names, Index columns,
                              ArrowSchema* schema);
Handle duckdb_data_chunk_to_arrow(Handle options, Handle chunk, ArrowArray* array);
Handle duckdb_schema_from_arrow(Handle connection, ArrowSchema* schema, Handle* converted);
Handle duckdb_data_chunk_from_arrow(Handle connection, ArrowArray* array, Handle converted,
                                    Handle* chunk);
void duckdb_destroy_arrow_converted_schema(Handle* converted);

Handle duckdb_create_table_function();
void duckdb_destroy_table_function(Handle* function);
void duckdb_table_function_set_name(Handle function, const char* name);
void duckdb_table_function_add_parameter(Handle function, Handle type);
void duckdb_table_function_set_extra_info(Handle function, void* data, void (*destroy)(void*));
void duckdb_table_function_set_bind(Handle function, void (*bind)(Handle));
void duckdb_table_function_set_init(Handle function, void (*init)(Handle));
void duckdb_table_function_set_local_init(Handle function, void (*init)(Handle));
void duckdb_table_function_set_function(Handle function, void (*scan)(Handle, Handle));
void duckdb_table_function_supports_projection_pushdown(Handle function, bool supports);
State duckdb_register_table_function(Handle connection, Handle function);
void* duckdb_bind_get_extra_info(Handle info);
Handle duckdb_bind_get_parameter(Handle info, Index parameter);
void duckdb_bind_add_result_column(Handle info, const char* name, Handle type);
void duckdb_bind_set_cardinality(Handle info, Index rows, bool is_exact);
void duckdb_bind_set_bind_data(Handle info, void* data, void (*destroy)(void*));
void duckdb_bind_set_error(Handle info, const char* message);
void* duckdb_init_get_bind_data(Handle info);
Index duckdb_init_get_column_count(Handle info);
Index duckdb_init_get_column_index(Handle info, Index column);
void duckdb_init_set_max_threads(Handle info, Index threads);
void duckdb_init_set_init_data(Handle info, void* data, void (*destroy)(void*));
void duckdb_init_set_error(Handle info, const char* message);
void* duckdb_function_get_bind_data(Handle info);
void* duckdb_function_get_init_data(Handle info);
void* duckdb_function_get_local_init_data(Handle info);
void duckdb_function_set_error(Handle info, const char* message);

Handle duckdb_create_scalar_function();
void duckdb_destroy_scalar_function(Handle* function);
void duckdb_scalar_function_set_name(Handle function, const char* name);
void duckdb_scalar_function_add_parameter(Handle function, Handle type);
void duckdb_scalar_function_set_return_type(Handle function, Handle type);
void duckdb_scalar_function_set_extra_info(Handle function, void* data, void (*destroy)(void*));
void duckdb_scalar_function_set_function(Handle function, void (*call)(Handle, Handle, Handle));
State duckdb_register_scalar_function(Handle connection, Handle function);
void* duckdb_scalar_function_get_extra_info(Handle info);
void duckdb_scalar_function_set_error(Handle info, const char* message);
void duckdb_scalar_function_set_special_handling(Handle function);
void duckdb_scalar_function_set_volatile(Handle function);
Handle duckdb_create_scalar_function_set(const char* name);
void duckdb_destroy_scalar_function_set(Handle* set);
State duckdb_add_scalar_function_to_set(Handle set, Handle function);
State duckdb_register_scalar_function_set(Handle connection, Handle set);

Index duckdb_data_chunk_get_column_count(Handle chunk);
std::uint64_t* duckdb_vector_get_validity(Handle vector);
Handle duckdb_list_vector_get_child(Handle vector);
Handle duckdb_array_vector_get_child(Handle vector);
Handle duckdb_struct_vector_get_child(Handle vector, Index child);
Index duckdb_array_type_array_size(Handle type);
Index duckdb_struct_type_child_count(Handle type);
int duckdb_decimal_internal_type(Handle type);
int duckdb_enum_internal_type(Handle type);
std::uint8_t duckdb_decimal_width(Handle type);
std::uint8_t duckdb_decimal_scale(Handle type);
Handle duckdb_create_decimal_type(std::uint8_t width, std::uint8_t scale);
Handle duckdb_create_list_type(Handle element);
Handle duckdb_create_struct_type(Handle* types, const char** names, Index count);
void duckdb_vector_ensure_validity_writable(Handle vector);
void duckdb_vector_assign_string_element_len(Handle vector, Index row, const char* text,
                                             Index size);
Index duckdb_list_vector_get_size(Handle vector);
State duckdb_list_vector_set_size(Handle vector, Index size);
State duckdb_list_vector_reserve(Handle vector, Index capacity);

Handle duckdb_create_aggregate_function();
void duckdb_destroy_aggregate_function(Handle* function);
void duckdb_aggregate_function_set_name(Handle function, const char* name);
void duckdb_aggregate_function_add_parameter(Handle function, Handle type);
void duckdb_aggregate_function_set_return_type(Handle function, Handle type);
void duckdb_aggregate_function_set_special_handling(Handle function);
void duckdb_aggregate_function_set_functions(
    Handle function, Index (*state_size)(Handle), void (*init)(Handle, Handle),
    void (*update)(Handle, Handle, Handle*), void (*combine)(Handle, Handle*, Handle*, Index),
    void (*finalize)(Handle, Handle*, Handle, Index, Index));
void duckdb_aggregate_function_set_destructor(Handle function, void (*destroy)(Handle*, Index));
void duckdb_aggregate_function_set_extra_info(Handle function, void* data, void (*destroy)(void*));
void* duckdb_aggregate_function_get_extra_info(Handle info);
void duckdb_aggregate_function_set_error(Handle info, const char* message);
Handle duckdb_create_aggregate_function_set(const char* name);
void duckdb_destroy_aggregate_function_set(Handle* set);
State duckdb_add_aggregate_function_to_set(Handle set, Handle function);
State duckdb_register_aggregate_function_set(Handle connection, Handle set);
}
// NOLINTEND(readability-identifier-naming)

struct Destroyer {
  void (*destroy)(Handle*) = nullptr;
  void operator()(Handle handle) const { destroy(&handle); }
};

/// An object of DuckDB's, with the function that destroys it.
using Owned = std::unique_ptr<void, Destroyer>;

inline Owned LogicalType(int id) {
  return Owned(DUCKDB(create_logical_type)(id), {DUCKDB(destroy_logical_type)});
}

}  // namespace lakekey::sql
