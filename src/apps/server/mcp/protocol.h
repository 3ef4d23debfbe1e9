#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <variant>

#include "apps/server/mcp/tools.h"
#include "lakekey/mcp.h"

// The messages of the Model Context Protocol, with no input or output. It speaks the revisions that
// begin with "initialize", and the later one in which each request names its revision.
namespace lakekey::mcp {

inline constexpr std::size_t kMaxMessageBytes = 1'000'000;

struct Ignore {};

struct Reply {
  Json message;
};

struct Call {
  Json id;
  std::string tool;
  Json arguments;
};

struct Cancel {
  Json id;
};

using Action = std::variant<Ignore, Reply, Call, Cancel>;

/// What to do about one line from the client, whatever it holds.
Action Interpret(const McpOptions& options, std::string_view line);

/// The reply to a call. `outcome` has either "result" or "error", as RunTool gives it.
Json ReplyTo(const Call& call, const Json& outcome);

}  // namespace lakekey::mcp
