#include "apply/debezium/columns.h"

#include "base/text.h"

namespace lakekey::apply::debezium {

bool IsEnvelopeColumn(const std::string& name) {
  return name == kOperationColumn || name == kTimeColumn || name == kUnavailableColumn ||
         name.starts_with(kSourcePrefix);
}

std::string FlatColumn(const std::string& field, const std::vector<std::string>& columns) {
  if (FindName(columns, field)) return field;
  std::string flat = "__" + field;
  if (field.starts_with("source."))
    flat = std::string(kSourcePrefix) + field.substr(field.find('.') + 1);
  if (field.starts_with("after.")) flat = field.substr(field.find('.') + 1);
  return FindName(columns, flat) ? flat : field;
}

std::vector<std::string> DefaultSequence(Log log) {
  if (log == Log::kPostgres) return {"__source_lsn"};
  if (log == Log::kBinlog) return {"__source_file", "__source_pos", "__source_row"};
  return {"__source_ts_ms"};
}

}  // namespace lakekey::apply::debezium
