#pragma once

#include <memory>

#include "base/context.h"
#include "format/registry.h"
#include "lakekey/options.h"
#include "storage/storage.h"
#include "table/table_source.h"
#include "types/row_source.h"

namespace lakekey::io {

/// An opened SOURCE. It borrows the context.
struct Input {
  std::shared_ptr<const types::RowSource> rows;
  Format format = Format::kParquet;
  table::SnapshotPtr snapshot;                      ///< If the format is Delta.
  std::shared_ptr<const types::RowSource> untyped;  ///< The rows before --types, if that applies.

  const table::TableSource& table() const {
    return static_cast<const table::TableSource&>(untyped ? *untyped : *rows);
  }

  /// An empty file or folder has no columns, so there is nothing to check a key against.
  bool IsBlank() const { return rows->column_names().empty(); }
};

struct Listing;

struct InputOptions {
  table::Parts parts = table::Parts::kRowGroups;
  /// Chooses among the data files of a folder or glob, by path. Default: all.
  std::function<bool(const std::string&, const storage::Entry&)> wanted;
  /// Opens what is to be read of the chosen files, or else gives nothing for all of them. It may
  /// set the listing's format, and how the text that it gives is read.
  std::function<std::optional<std::vector<format::NamedInput>>(Listing&, TextOptions&)> open_files;
  /// Puts other text in the place of each text file.
  std::function<void(std::vector<format::NamedInput>&, TextOptions&)> translate;
  /// Reads the files as JSON rows, in place of their format's reader. Files that are all named as
  /// Avro are that, whatever format the source gives.
  std::function<std::unique_ptr<types::RowSource>(
      const std::string& name, const std::vector<format::NamedInput>&, Format, const TextOptions&)>
      read;
};

Input OpenInput(const Context& context, const Source& source, const InputOptions& options = {});
Input OpenInput(const Context& context, const table::SnapshotPtr& snapshot,
                table::Parts parts = table::Parts::kRowGroups);
/// Some files of the snapshot, or of an earlier version.
Input OpenInput(const Context& context, const table::SnapshotPtr& snapshot,
                std::vector<table::FilePtr> files);

/// The input with the types that `text` states for its columns. A table keeps its snapshot, but
/// its proofs and its key index then say nothing of the values that the input gives.
Input WithTypes(const Context& context, Input input, const TextOptions& text);

}  // namespace lakekey::io
