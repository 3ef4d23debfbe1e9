#include "table/allowed.h"

#include "base/error.h"

namespace lakekey::table {

void RequireAllowed(const Definition& table, Maintenance work) {
  if (table.Allows(work)) return;
  const char* verb = work == Maintenance::kCompaction ? "compact"
                     : work == Maintenance::kVacuum   ? "vacuum"
                                                      : "clean up the history of";
  Message hint = Msg("leave that to the catalog");
  if (work == Maintenance::kVacuum) hint += Msg("; `--own-files` takes only what lakekey keeps");
  throw Error(ErrorKind::kUnsupported,
              Str("cannot {} {}: its catalog does not allow that", verb, table.path()), hint);
}

}  // namespace lakekey::table
