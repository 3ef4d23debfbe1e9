#include "python/rows.h"

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "format/text/writer.h"
#include "types/batch.h"
#include "types/text/json.h"

namespace lakekey::python {
namespace {

constexpr const char* kStreamName = "arrow_array_stream";
constexpr const char* kRowsName = "lakekey.rows";

struct Rows {
  SchemaPtr schema;
  std::vector<BatchPtr> batches;
};

template <typename T>
T* Content(PyObject* capsule, const char* name) {
  void* content = PyCapsule_GetPointer(capsule, name);
  if (content == nullptr) throw Raised();
  return static_cast<T*>(content);
}

void FreeRows(PyObject* capsule) { delete Content<Rows>(capsule, kRowsName); }

void FreeStream(PyObject* capsule) {
  const std::unique_ptr<ArrowArrayStream> stream(StreamIn(capsule));
  if (stream->release != nullptr) stream->release(stream.get());
}

}  // namespace

ArrowArrayStream* StreamIn(PyObject* capsule) {
  return Content<ArrowArrayStream>(capsule, kStreamName);
}

Object KeepRows(ArrowArrayStream* stream) {
  const auto reader = Ok(arrow::ImportRecordBatchReader(stream));
  return Own(PyCapsule_New(new Rows{reader->schema(), Ok(reader->ToRecordBatches())}, kRowsName,
                           FreeRows));
}

Object ExportRows(PyObject* rows) {
  const Rows& kept = *Content<Rows>(rows, kRowsName);
  Object capsule = Own(PyCapsule_New(new ArrowArrayStream(), kStreamName, FreeStream));
  Ok(arrow::ExportRecordBatchReader(Ok(arrow::RecordBatchReader::Make(kept.batches, kept.schema)),
                                    StreamIn(capsule.get())));
  return capsule;
}

std::string DescribeRows(PyObject* rows, std::int64_t most) {
  const Rows& kept = *Content<Rows>(rows, kRowsName);
  std::vector<std::string> names;
  for (const std::string& name : kept.schema->field_names())
    names.push_back(types::JsonString(name));
  std::vector<std::string> lines;
  std::int64_t count = 0;
  for (const BatchPtr& whole : kept.batches) {
    count += whole->num_rows();
    const BatchPtr batch = whole->Slice(0, most - std::ssize(lines));
    std::vector<std::vector<std::string>> cells(batch->num_rows());
    for (const ArrayPtr& column : batch->columns()) {
      const ArrayPtr values = types::Decode(column);
      for (std::int64_t i = 0; i < batch->num_rows(); ++i)
        cells[i].push_back(format::ValueJson(*values, i));
    }
    for (const auto& row : cells) lines.push_back(Str("[{}]", Join(row, ",")));
  }
  return Str(R"({{"count":{},"columns":[{}],"rows":[{}]}})", count, Join(names, ","),
             Join(lines, ","));
}

}  // namespace lakekey::python
