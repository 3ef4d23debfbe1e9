#pragma once

#include <arrow/array/array_base.h>
#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <gmock/gmock.h>

#include <string>
#include <utility>
#include <vector>

#include "base/arrow_status.h"
#include "base/error.h"
#include "format/text/source.h"
#include "format/text/writer.h"
#include "types/batch.h"

namespace lakekey::format::text_test {

using Texts = std::vector<std::string>;

class MemoryFile final : public storage::InputFile {
 public:
  explicit MemoryFile(std::string bytes) : bytes_(std::move(bytes)) {}

  std::int64_t size() const override { return std::ssize(bytes_); }
  void ReadAt(std::int64_t offset, std::size_t bytes, char* out) const override {
    Require(offset + bytes <= bytes_.size(), "a read stays inside the file");
    bytes_.copy(out, bytes, offset);
  }

 private:
  std::string bytes_;
};

class MemoryOutput final : public storage::OutputFile {
 public:
  explicit MemoryOutput(std::string& bytes) : bytes_(bytes) {}
  void Write(std::string_view bytes) override { bytes_ += bytes; }
  void Close() override {}
  std::int64_t size() const override { return std::ssize(bytes_); }

 private:
  std::string& bytes_;
};

inline ArrayPtr ArrayOf(const TypePtr& type, std::string_view json) {
  return Ok(arrow::json::ArrayFromJSONString(type, json));
}

inline Texts TextsOf(const arrow::Array& array) {
  Texts texts;
  for (std::int64_t i = 0; i < array.length(); ++i) {
    texts.push_back(ValueText(array, i).value_or("NULL"));
  }
  return texts;
}

/// "kind: message; hint" of the error that `step` throws.
template <typename Step>
std::string ErrorOf(const Step& step) {
  try {
    step();
  } catch (const Error& error) {
    return Str("{}: {}; {}", ToString(error.kind()), error.what(), error.hint());
  }
  return "no error";
}

/// Files in memory, named f1, f2 and so on, opened as one source.
class Opened {
 public:
  explicit Opened(const Texts& files, Format format = Format::kCsv, const TextOptions& options = {})
      : context_({.threads = 2, .on_warning = [this](std::string_view text) {
                    warnings_.append(text) += '\n';
                  }}) {
    std::vector<NamedInput> inputs;
    for (const std::string& bytes : files) {
      auto file = std::make_shared<MemoryFile>(bytes);
      inputs.push_back({Str("f{}", inputs.size() + 1), [file] { return file; }});
    }
    source_ = OpenText(context_, "source", std::move(inputs), format, options);
  }

  const types::RowSource& source() const { return *source_; }
  const std::string& warnings() const { return warnings_; }

  BatchPtr Read(const std::vector<types::Column>& columns) const {
    const auto scan = source_->Prepare(columns);
    std::vector<BatchPtr> batches;
    RowId next = 0;
    for (std::size_t part = 0; part < source_->parts().size(); ++part) {
      scan->Read(part, [&](const BatchPtr& batch, RowId first) {
        EXPECT_EQ(first, std::exchange(next, next + batch->num_rows()));
        Ok(batch->ValidateFull());
        batches.push_back(batch);
      });
    }
    EXPECT_EQ(next, source_->size());
    return types::Concatenate(scan->schema(), batches);
  }

  BatchPtr ReadAll(types::View view) const {
    std::vector<types::Column> columns;
    for (const std::string& name : source_->column_names()) columns.push_back({name, view});
    return Read(columns);
  }

  std::string As(Format format, types::View view = types::View::kWritten) const {
    const BatchPtr batch = ReadAll(view);
    return TextHeader(*batch->schema(), format) + TextRows(*batch, format);
  }

  /// "type: value value ..." of one column.
  std::string Typed(const types::Column& column) const {
    const ArrayPtr array = Read({column})->column(0);
    std::string text = array->type()->ToString() + ":";
    for (const std::string& value : TextsOf(*array)) text += " " + value;
    return text;
  }

 private:
  std::string warnings_;
  Context context_;
  std::unique_ptr<types::RowSource> source_;
};

}  // namespace lakekey::format::text_test
