#pragma once

#include <fmt/base.h>

#include <functional>
#include <initializer_list>
#include <source_location>
#include <string>
#include <string_view>
#include <type_traits>

#include "lakekey/error.h"

namespace lakekey {

std::string FormatArgs(fmt::string_view format, fmt::format_args args);

/// fmt::format without its heavy header.
template <typename... Args>
std::string Str(fmt::format_string<Args...> format, Args&&... args) {
  return FormatArgs(format.get(), fmt::make_format_args(args...));
}

Message FormatMessage(std::string_view format, std::initializer_list<Message> args);

/// Str for a text that names commands or options, which stand between backticks as a shell spells
/// them: Msg("undo it with `lakekey table restore {} --version {}`", path, version). The backticks
/// are not shown, and a value between them gets the quotes that a shell needs. An argument is never
/// searched, but one that is a Message keeps its mentions. Only "{}" is a placeholder.
template <typename... Args>
Message Msg(fmt::format_string<std::conditional_t<true, std::string_view, Args>...> format,
            const Args&... args) {
  [[maybe_unused]] const auto shown = []<typename T>(const T& arg) -> Message {
    if constexpr (std::is_convertible_v<const T&, Message>) {
      return arg;
    } else {
      return Str("{}", arg);
    }
  };
  return FormatMessage({format.get().data(), format.get().size()}, {shown(args)...});
}

/// Gets a mention, and a message that is only that mention. Returns what stands in its place.
using MentionReplacer = std::function<Message(const Mention&, const Message& as_is)>;
Message ReplaceMentions(const Message& message, const MentionReplacer& replace);

/// Throws kUsage for options that are wrong. Both texts are formats of Msg.
void RefuseIf(bool is_wrong, const char* message, const char* hint);

[[noreturn]] void ThrowBug(std::string_view what, std::source_location where);

/// Guards an invariant of lakekey's own, in release builds too.
inline void Require(bool holds, std::string_view what,
                    std::source_location where = std::source_location::current()) {
  if (!holds) [[unlikely]] {
    ThrowBug(what, where);
  }
}

/// Throws the error that `errno` stands for, as "cannot <action> <path>: <reason>".
[[noreturn]] void ThrowErrno(const Message& action, std::string_view path);

}  // namespace lakekey
