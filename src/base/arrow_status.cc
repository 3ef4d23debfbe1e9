#include "base/arrow_status.h"

#include <arrow/compute/initialize.h>

#include "base/error.h"

namespace lakekey {

void ThrowStatus(const arrow::Status& status, std::string_view file) {
  if (status.IsOutOfMemory() || status.IsCapacityError()) {
    throw Error(ErrorKind::kLimit, Str("{}{}{}", file, file.empty() ? "" : ": ", status.message()),
                Msg("set a lower `--memory-limit` or fewer `--threads`"));
  }
  if (file.empty()) ThrowBug(status.ToString(), std::source_location::current());
  throw Error(status.IsNotImplemented() ? ErrorKind::kUnsupported : ErrorKind::kBadInput,
              Str("cannot read {}: {}", file, status.message()),
              "the file is damaged, cut short or of another format; replace it with a good copy");
}

void NeedArrowKernels() {
  static const arrow::Status kStatus = arrow::compute::Initialize();
  Ok(kStatus);
}

}  // namespace lakekey
