#pragma once

// The interface between a file format and the rest of lakekey. registry.cc lists the formats.

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/tasks.h"
#include "format/compression.h"
#include "lakekey/options.h"
#include "storage/storage.h"
#include "types/arrow_fwd.h"

namespace lakekey::format {

/// A file that is opened whenever it is needed, so that a source holds no descriptors.
struct NamedInput {
  std::string name;
  std::function<std::shared_ptr<storage::InputFile>()> open;
  bool is_one_per_line = false;  ///< For JSON: each line is a message, and must be one object.
};

/// A file to be written.
struct WriteTarget {
  std::unique_ptr<storage::OutputFile> file;
  SchemaPtr schema;
  Format format = Format::kParquet;
  Compression compression = Compression::kNone;  ///< For text formats only.
  bool is_only_file =
      false;  ///< No other file is being written, so its writer may use all threads.
};

class FileWriter {
 public:
  virtual ~FileWriter() = default;

  /// Does the work that any thread can do, and emits the step that must run in row order.
  virtual void Write(const BatchPtr& batch, const Emit& emit) = 0;
  /// Closes the file, and returns its size in bytes.
  virtual std::int64_t Close() = 0;
};

}  // namespace lakekey::format
