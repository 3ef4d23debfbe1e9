#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "format/file_format.h"

namespace lakekey::apply {

/// Kafka messages, spilled as a text with one line for each.
class MessageLines {
 public:
  /// With `skips_malformed`, a bad message is kept for the quarantine, byte for byte.
  MessageLines(const Context& context, bool skips_malformed);

  void Add(std::int32_t partition, std::int64_t offset, std::string_view value);
  bool empty() const;
  /// The lines so far, under the name `url`. Each knows its partition and offset.
  format::NamedInput AsInput(const std::string& url);

 private:
  struct State;
  std::shared_ptr<State> state_;
  bool skips_malformed_;
};

}  // namespace lakekey::apply
