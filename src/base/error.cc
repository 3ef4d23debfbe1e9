#include "base/error.h"

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

namespace lakekey {

std::string_view ToString(ErrorKind kind) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"usage", "not_found", "exists", "bad_input", "unsupported", "limit", "violation", "conflict",
       "in_doubt", "io", "cancelled", "closed_pipe", "internal"});
  static_assert(kNames.size() == static_cast<std::size_t>(ErrorKind::kInternal) + 1,
                "a name for each ErrorKind, in the order of the enum");
  return kNames.at(static_cast<std::size_t>(kind));
}

Error::Error(ErrorKind kind, Message message, Message hint)
    : std::runtime_error(message.text()),
      kind_(kind),
      message_(std::move(message)),
      hint_(std::move(hint)) {}

void RefuseIf(bool is_wrong, const char* message, const char* hint) {
  if (is_wrong) throw Error(ErrorKind::kUsage, FormatMessage(message, {}), FormatMessage(hint, {}));
}

std::string FormatArgs(fmt::string_view format, fmt::format_args args) {
  return fmt::vformat(format, args);
}

void ThrowBug(std::string_view what, std::source_location where) {
  throw Error(ErrorKind::kInternal,
              Str("internal error: {} ({}:{})", what,
                  std::filesystem::path(where.file_name()).filename().string(), where.line()),
              "this is a bug in lakekey; please report it with the command that you ran");
}

void ThrowErrno(const Message& action, std::string_view path) {
  const int code = errno;
  const Message message =
      Msg("cannot {} {}: {}", action, path, std::generic_category().message(code));
  switch (code) {
    case ENOENT:
    case ENOTDIR:
      throw Error(ErrorKind::kNotFound, message, "check the path");
    case EEXIST:
      throw Error(ErrorKind::kExists, message, "choose another path");
    case EPIPE:
      throw Error(ErrorKind::kClosedPipe, message);
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      throw Error(ErrorKind::kIo, message, "free some space there, or choose another place");
    case EACCES:
    case EPERM:
    case EROFS:
      throw Error(ErrorKind::kIo, message, "check the permissions");
    default:
      throw Error(ErrorKind::kIo, message, "check the path and its device, then run again");
  }
}

}  // namespace lakekey
