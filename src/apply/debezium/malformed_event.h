#pragma once

#include <string>

namespace lakekey::apply::debezium {

/// Thrown for what is wrong with one message, which `--quarantine` then takes. An Error stops the
/// run in any case.
struct MalformedEvent {
  std::string problem;
};

}  // namespace lakekey::apply::debezium
