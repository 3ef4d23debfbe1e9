#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "apply/debezium/logical_types.h"
#include "format/text/name_index.h"
#include "lakekey/options.h"

namespace lakekey::apply::debezium {

/// The encodings of a row's fields.
class RowSchema {
 public:
  /// From Kafka Connect's schema of an envelope, a flattened row or a key. `table` may be null.
  /// Throws MalformedEvent.
  RowSchema(std::string_view json, const SchemaPtr& table);
  /// For messages without a schema: from `--types`, and otherwise from the table's columns.
  RowSchema(const TextOptions& text, const SchemaPtr& table);

  const std::vector<Encoding>& fields() const { return fields_; }
  /// Null if the field's values need no decoding. `expected` is the field's likely number.
  const Encoding* Find(std::string_view name, std::size_t expected) const {
    const auto found = decodes_ ? names_.Find(name, expected) : std::nullopt;
    return found && fields_[*found].form != Encoding::Form::kPlain ? &fields_[*found] : nullptr;
  }

 private:
  void Add(const std::string& name, Encoding encoding);

  format::NameIndex names_;
  std::vector<Encoding> fields_;
  bool decodes_ = false;
};

/// A type of `--types` without its last word, if that names an encoding: base64, millis, micros or
/// nanos.
std::string WithoutEncodingWord(const std::string& type);

}  // namespace lakekey::apply::debezium
