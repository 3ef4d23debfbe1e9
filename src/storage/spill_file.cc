#include "storage/spill_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error.h"

namespace lakekey::storage {
namespace {

int OpenNameless(const std::string& folder) {
  std::string path = JoinPath(folder, "lakekey-XXXXXX");
  const int fd = mkostemp(path.data(), O_CLOEXEC);
  if (fd < 0) ThrowErrno(Msg("create a temporary file (`--temp-dir`) in"), folder);
  unlink(path.c_str());
  return fd;
}

}  // namespace

SpillFile::SpillFile(const Context& context)
    : file_(OpenNameless(context.temp_dir()),
            context.Spell(Msg("a temporary file (`--temp-dir`) in {}", context.temp_dir()))) {}

std::int64_t SpillFile::Append(std::string_view bytes) {
  const std::int64_t offset = size_.fetch_add(std::ssize(bytes));
  file_.WriteAt(offset, bytes);
  return offset;
}

}  // namespace lakekey::storage
