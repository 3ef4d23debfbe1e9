#include "sql/duckdb/expressions.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <set>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "sql/duckdb/collation.h"
#include "sql/duckdb/duckdb.h"
#include "sql/duckdb/scalar_syntax.h"
#include "sql/lexer.h"
#include "types/batch.h"

namespace lakekey::sql {
namespace {

// DuckDB copies its input, so a large batch goes in slices. These stay within one of its row
// groups.
constexpr std::int64_t kSliceRows = 120'000;
// DuckDB's limit is a ceiling on the slices in flight, and must leave room for one on each thread.
constexpr std::int64_t kLeastBytesPerThread = 64'000'000;

}  // namespace

class Expressions::Impl {
 public:
  Impl(const Context& context, std::vector<std::string> texts,
       const std::vector<std::string>& columns, std::string where)
      : texts_(std::move(texts)),
        where_(std::move(where)),
        database_({.threads = 1,
                   .memory_limit_bytes = std::max(context.memory_limit_bytes() / 2,
                                                  context.threads() * kLeastBytesPerThread)}) {
    Connection connection(database_);
    std::set<std::size_t> used;
    for (const std::string& text : texts_) {
      try {
        ScalarExpression expression = ParseScalar(connection, text, columns, where_);
        items_.push_back(std::move(expression.sql));
        used.merge(expression.inputs);
      } catch (const SqlError& error) {
        throw Error(ErrorKind::kUsage,
                    Str("cannot use the expression `{}` on {}: {}", text, where_, error.what()),
                    "write one DuckDB expression over the columns of a single row");
      }
    }
    for (const std::size_t column : used) AddInput(columns[column]);
  }

  const std::vector<std::string>& inputs() const { return inputs_; }

  std::shared_ptr<const arrow::KeyValueMetadata> CollationOf(std::size_t index) {
    const std::scoped_lock lock(mutex_);
    return collations_.at(index);
  }

  std::vector<std::shared_ptr<arrow::Array>> Evaluate(const arrow::RecordBatch& batch) {
    if (items_.empty()) return {};
    arrow::RecordBatchVector results;
    try {
      Session session = TakeSession();
      std::int64_t done = 0;
      do {
        results.push_back(EvaluateSlice(session, *batch.Slice(done, kSliceRows)));
        done += kSliceRows;
      } while (done < batch.num_rows());
      const std::scoped_lock lock(mutex_);
      idle_.push_back(std::move(session));
    } catch (const SqlError& error) {
      throw EvaluationError(
          Str("cannot evaluate `{}` on {}: {}", Join(texts_), where_, error.what()), error.what());
    }
    std::vector<std::shared_ptr<arrow::Array>> arrays =
        (results.size() == 1 ? results[0] : Ok(arrow::ConcatenateRecordBatches(results)))
            ->columns();
    std::ranges::transform(arrays, arrays.begin(), types::Decode);
    return arrays;
  }

 private:
  struct Session {
    Connection connection;
    bool proven_scalar = false;
  };

  void AddInput(const std::string& name) {
    for (const std::string& earlier : inputs_) {
      if (!EqualsIgnoreCase(earlier, name)) continue;
      throw Error(ErrorKind::kUnsupported,
                  Str("SQL cannot tell the columns {} and {} of {} apart", earlier, name, where_),
                  "rename one of them, or use only one in expressions");
    }
    inputs_.push_back(name);
    quoted_inputs_.push_back(QuoteName(name));
  }

  Session TakeSession() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return {Connection(database_)};
    Session session = std::move(idle_.back());
    idle_.pop_back();
    return session;
  }

  /// Gives DuckDB the inputs, and returns the FROM item that holds them. The table's columns are
  /// numbered, so that users' names reach SQL only through our own quoting.
  std::string Load(Connection& connection, const arrow::RecordBatch& slice) const {
    if (inputs_.empty()) return Str("range({})", slice.num_rows());
    arrow::FieldVector fields;
    arrow::ArrayVector arrays;
    for (const std::string& name : inputs_) {
      const auto column = slice.GetColumnByName(name);
      Require(column != nullptr, "the batch holds every input of the expressions");
      arrays.push_back(types::Decode(column));
      fields.push_back(arrow::field(Str("c{}", fields.size()), arrays.back()->type()));
    }
    connection.ReplaceTable(
        "lakekey_rows", arrow::RecordBatch::Make(arrow::schema(fields), slice.num_rows(), arrays));
    return Str("lakekey_rows AS lakekey_row({})", Join(quoted_inputs_));
  }

  std::shared_ptr<arrow::RecordBatch> EvaluateSlice(Session& session,
                                                    const arrow::RecordBatch& slice) {
    const std::string from = Load(session.connection, slice);
    if (!session.proven_scalar) {
      // A macro can hide an aggregate or an unnest, and the binder refuses both in a condition.
      session.connection.Execute(
          Str("DESCRIBE FROM {} WHERE {} IS NULL", from, Join(items_, " IS NULL AND ")));
      auto collations = TraceCollations(session.connection, items_, *slice.schema());
      const std::scoped_lock lock(mutex_);
      collations_ = std::move(collations);
      session.proven_scalar = true;
    }
    auto result = session.connection.Query(Str("SELECT {} FROM {}", Join(items_), from));
    Require(result->num_rows() == slice.num_rows(), "scalar expressions give one row for each row");
    return result;
  }

  std::vector<std::string> texts_;
  std::string where_;
  Database database_;
  std::vector<std::string> items_;
  std::vector<std::string> inputs_;
  std::vector<std::string> quoted_inputs_;
  std::mutex mutex_;
  std::vector<Session> idle_;
  std::vector<std::shared_ptr<const arrow::KeyValueMetadata>> collations_;
};

Expressions::Expressions(const Context& context, std::vector<std::string> sql,
                         const std::vector<std::string>& columns, const std::string& where)
    : impl_(std::make_unique<Impl>(context, std::move(sql), columns, where)) {}

Expressions::~Expressions() = default;

const std::vector<std::string>& Expressions::inputs() const { return impl_->inputs(); }

std::vector<std::shared_ptr<arrow::Array>> Expressions::Evaluate(
    const arrow::RecordBatch& batch) const {
  return impl_->Evaluate(batch);
}

std::shared_ptr<const arrow::KeyValueMetadata> Expressions::CollationOf(std::size_t index) const {
  return impl_->CollationOf(index);
}

}  // namespace lakekey::sql
