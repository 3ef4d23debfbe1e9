#include "sql/duckdb/registry.h"

#include <arrow/array.h>
#include <arrow/array/util.h>
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/row_set.h"
#include "sql/duckdb/duckdb.h"
#include "sql/duckdb/duckdb_api.h"

namespace lakekey::sql {
namespace {

// Turns arrays of one type into vectors. A chunk frees its arrays with its first column, so each
// column gets a chunk of its own.
class Converter {
 public:
  Converter(Handle connection, const FieldPtr& field)
      : connection_(connection), schema_(arrow::schema({field})) {
    ArrowSchema exported{};
    Ok(arrow::ExportSchema(*schema_, &exported));
    Handle converted = nullptr;
    Handle error = DUCKDB(schema_from_arrow)(connection, &exported, &converted);
    exported.release(&exported);
    CheckConversion(error);
    converted_ = Owned(converted, {DUCKDB(destroy_arrow_converted_schema)});
  }

  Owned Chunk(const ArrayPtr& array) const {
    ArrowArray exported{};
    Ok(arrow::ExportRecordBatch(*arrow::RecordBatch::Make(schema_, array->length(), {array}),
                                &exported));
    Handle chunk = nullptr;
    CheckConversion(
        DUCKDB(data_chunk_from_arrow)(connection_, &exported, converted_.get(), &chunk));
    return Owned(chunk, {DUCKDB(destroy_data_chunk)});
  }

  Owned Type() const {
    const Owned chunk = Chunk(Ok(arrow::MakeEmptyArray(schema_->field(0)->type())));
    return Owned(DUCKDB(vector_get_column_type)(DUCKDB(data_chunk_get_vector)(chunk.get(), 0)),
                 {DUCKDB(destroy_logical_type)});
  }

 private:
  Handle connection_;
  SchemaPtr schema_;
  Owned converted_;
};

struct Binding {
  DataRegistry* registry;
  std::shared_ptr<const ExternalTable> table;
};

struct SharedScan {
  std::vector<Converter> converters;
  ExternalTable::ReadPart read;
  std::atomic<std::size_t> next_part = 0;
};

struct ThreadScan {
  std::deque<BatchPtr> batches;
  std::int64_t done = 0;      // Rows of the first batch.
  std::vector<Owned> chunks;  // What the last output refers to.
};

template <typename T>
void Delete(void* object) {
  delete static_cast<T*>(object);
}

}  // namespace

void CheckConversion(void* error) {
  if (const Owned owned{error, {DUCKDB(destroy_error_data)}}) {
    throw SqlError(DUCKDB(error_data_message)(error));
  }
}

template <typename T>
std::shared_ptr<const T> DataRegistry::Find(std::int64_t number) {
  const std::scoped_lock lock(mutex_);
  const auto found = items_.find(number);
  if (found == items_.end() || !std::holds_alternative<std::shared_ptr<const T>>(found->second)) {
    throw SqlError("functions that begin with lakekey_ are for lakekey's own use");
  }
  return std::get<std::shared_ptr<const T>>(found->second);
}

struct DataRegistry::Callbacks {
  // No exception may pass through the C API.
  template <typename Step>
  static void Guard(DataRegistry& registry, Handle info, void (*report)(Handle, const char*),
                    Step step) {
    try {
      step();
    } catch (const std::exception& error) {
      const std::scoped_lock lock(registry.mutex_);
      if (!registry.failure_) registry.failure_ = std::current_exception();
      report(info, error.what());
    }
  }

  static void Bind(Handle info) {
    DataRegistry& registry = *static_cast<DataRegistry*>(DUCKDB(bind_get_extra_info)(info));
    Guard(registry, info, DUCKDB(bind_set_error), [&] {
      const Owned number(DUCKDB(bind_get_parameter)(info, 0), {DUCKDB(destroy_value)});
      const auto table = registry.Find<ExternalTable>(DUCKDB(get_int64)(number.get()));
      for (const auto& field : table->schema->fields()) {
        const Owned type = Converter(registry.connection_.get(), field).Type();
        DUCKDB(bind_add_result_column)(info, field->name().c_str(), type.get());
      }
      DUCKDB(bind_set_cardinality)(info, table->rows, true);
      DUCKDB(bind_set_bind_data)(info, new Binding{&registry, table}, Delete<Binding>);
    });
  }

  static void Start(Handle info) {
    const auto& [registry, table] = *static_cast<Binding*>(DUCKDB(init_get_bind_data)(info));
    Guard(*registry, info, DUCKDB(init_set_error), [&] {
      auto scan = std::make_unique<SharedScan>();
      std::vector<int> columns;
      for (Index i = 0; i < DUCKDB(init_get_column_count)(info); ++i) {
        columns.push_back(static_cast<int>(DUCKDB(init_get_column_index)(info, i)));
        scan->converters.emplace_back(registry->connection_.get(),
                                      table->schema->fields().at(columns.back()));
      }
      scan->read = table->open(columns);
      DUCKDB(init_set_max_threads)(info, std::max<Index>(table->parts, 1));
      DUCKDB(init_set_init_data)(info, scan.release(), Delete<SharedScan>);
    });
  }

  static void StartThread(Handle info) {
    DUCKDB(init_set_init_data)(info, new ThreadScan, Delete<ThreadScan>);
  }

  static void Scan(Handle info, Handle output) {
    const auto& [registry, table] = *static_cast<Binding*>(DUCKDB(function_get_bind_data)(info));
    auto& scan = *static_cast<SharedScan*>(DUCKDB(function_get_init_data)(info));
    auto& own = *static_cast<ThreadScan*>(DUCKDB(function_get_local_init_data)(info));
    Guard(*registry, info, DUCKDB(function_set_error), [&] {
      while (own.batches.empty() || own.done == own.batches.front()->num_rows()) {
        if (!own.batches.empty()) {
          own.batches.pop_front();
          own.done = 0;
        } else if (const std::size_t part = scan.next_part++; part < table->parts) {
          std::ranges::move(scan.read(part), std::back_inserter(own.batches));
        } else {
          return;
        }
      }
      const arrow::RecordBatch& batch = *own.batches.front();
      const std::int64_t rows =
          std::min(batch.num_rows() - own.done, static_cast<std::int64_t>(DUCKDB(vector_size)()));
      own.chunks.clear();
      for (int i = 0; i < batch.num_columns(); ++i) {
        own.chunks.push_back(scan.converters[i].Chunk(batch.column(i)->Slice(own.done, rows)));
        DUCKDB(vector_reference_vector)(DUCKDB(data_chunk_get_vector)(output, i),
                                        DUCKDB(data_chunk_get_vector)(own.chunks[i].get(), 0));
      }
      own.done += rows;
      DUCKDB(data_chunk_set_size)(output, rows);
    });
  }

  static void Has(Handle info, Handle input, Handle output) {
    DataRegistry& registry =
        *static_cast<DataRegistry*>(DUCKDB(scalar_function_get_extra_info)(info));
    Guard(registry, info, DUCKDB(scalar_function_set_error), [&] {
      const auto numbers = [&](Index column) {
        return static_cast<const std::int64_t*>(
            DUCKDB(vector_get_data)(DUCKDB(data_chunk_get_vector)(input, column)));
      };
      const Index count = DUCKDB(data_chunk_get_size)(input);
      if (count == 0) return;
      const auto set = registry.Find<RowSet>(numbers(0)[0]);
      const std::int64_t* rows = numbers(1);
      bool* found = static_cast<bool*>(DUCKDB(vector_get_data)(output));
      for (Index i = 0; i < count; ++i) {
        found[i] = rows[i] >= 0 && rows[i] < set->size() && set->Contains(rows[i]);
      }
    });
  }
};

DataRegistry::DataRegistry(std::shared_ptr<void> database) : database_(std::move(database)) {
  Handle connection = nullptr;
  Require(DUCKDB(connect)(database_.get(), &connection) == 0, "DuckDB gives a connection");
  connection_ = Owned(connection, {DUCKDB(disconnect)});
  const Owned bigint = LogicalType(kBigintType);

  const Owned scan(DUCKDB(create_table_function)(), {DUCKDB(destroy_table_function)});
  DUCKDB(table_function_set_name)(scan.get(), "lakekey_scan");
  DUCKDB(table_function_add_parameter)(scan.get(), bigint.get());
  DUCKDB(table_function_set_extra_info)(scan.get(), this, nullptr);
  DUCKDB(table_function_set_bind)(scan.get(), Callbacks::Bind);
  DUCKDB(table_function_set_init)(scan.get(), Callbacks::Start);
  DUCKDB(table_function_set_local_init)(scan.get(), Callbacks::StartThread);
  DUCKDB(table_function_set_function)(scan.get(), Callbacks::Scan);
  DUCKDB(table_function_supports_projection_pushdown)(scan.get(), true);
  Require(DUCKDB(register_table_function)(connection, scan.get()) == 0, "DuckDB takes our scan");

  const Owned has(DUCKDB(create_scalar_function)(), {DUCKDB(destroy_scalar_function)});
  DUCKDB(scalar_function_set_name)(has.get(), "lakekey_has");
  DUCKDB(scalar_function_add_parameter)(has.get(), bigint.get());
  DUCKDB(scalar_function_add_parameter)(has.get(), bigint.get());
  DUCKDB(scalar_function_set_return_type)(has.get(), LogicalType(kBooleanType).get());
  DUCKDB(scalar_function_set_extra_info)(has.get(), this, nullptr);
  DUCKDB(scalar_function_set_function)(has.get(), Callbacks::Has);
  Require(DUCKDB(register_scalar_function)(connection, has.get()) == 0, "DuckDB takes a function");
}

Registration DataRegistry::Add(Item item) {
  const std::scoped_lock lock(mutex_);
  const std::int64_t number = ++last_number_;
  const std::string sql = item.index() == 0 ? Str("lakekey_scan({})", number) : Str("{}", number);
  items_.emplace(number, std::move(item));
  Registration registration;
  registration.sql_ = {new std::string(sql),
                       [self = shared_from_this(), number](const std::string* text) {
                         delete text;
                         // An item may hold registrations of its own, so it must be destroyed
                         // outside the lock.
                         std::unique_lock erasing(self->mutex_);
                         const auto taken = self->items_.extract(number);
                         erasing.unlock();
                       }};
  return registration;
}

Registration DataRegistry::Register(ExternalTable table) {
  return Add(std::make_shared<const ExternalTable>(std::move(table)));
}

Registration DataRegistry::Register(const BatchPtr& rows) {
  return Register(ExternalTable{rows->schema(), rows->num_rows(), 1, [rows](const auto& columns) {
                                  return [chosen = Ok(rows->SelectColumns(columns))](std::size_t) {
                                    return ExternalTable::Batches{chosen};
                                  };
                                }});
}

void DataRegistry::RethrowFailure() {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace lakekey::sql
