#include "apps/server/mcp/protocol.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "base/json.h"
#include "base/ranges.h"
#include "base/text.h"

namespace lakekey::mcp {
namespace {

constexpr int kMaxNesting = 32;
constexpr std::array<std::string_view, 4> kHandshakeRevisions = {"2024-11-05", "2025-03-26",
                                                                 "2025-06-18", "2025-11-25"};
constexpr const char* kStatelessRevision = "2026-07-28";

enum Code : int {
  kParseError = -32700,
  kInvalidRequest = -32600,
  kMethodNotFound = -32601,
  kInvalidParams = -32602,
  kUnsupportedRevision = -32022,
};

// Null where `object` has no such member, or is no object.
Json Member(const Json& object, const char* name) {
  return object.contains(name) ? object[name] : Json();
}

Json ServerInfo() { return {{"name", "lakekey"}, {"version", LAKEKEY_VERSION}}; }

Reply Failure(const Json& id, Code code, const std::string& message) {
  return {{{"jsonrpc", "2.0"}, {"id", id}, {"error", {{"code", code}, {"message", message}}}}};
}

// Earlier revisions allow members that they do not know.
Reply Success(const Json& id, Json result) {
  result["resultType"] = "complete";
  result["_meta"] = {{"io.modelcontextprotocol/serverInfo", ServerInfo()}};
  return {{{"jsonrpc", "2.0"}, {"id", id}, {"result", std::move(result)}}};
}

Json Uncached(Json result) {
  result.update({{"ttlMs", 0}, {"cacheScope", "private"}});
  return result;
}

Json Introduction(const McpOptions& options) {
  return {{"capabilities", {{"tools", Json::object()}}}, {"instructions", Instructions(options)}};
}

Action Answer(const McpOptions& options, const Json& id, const std::string& method,
              const Json& params) {
  if (method == "initialize") {
    const Json asked = Member(params, "protocolVersion");
    const bool is_known =
        asked.is_string() && Contains(kHandshakeRevisions, asked.get<std::string>());
    Json result = Introduction(options);
    result["protocolVersion"] = is_known ? asked : Json(kHandshakeRevisions.back());
    result["serverInfo"] = ServerInfo();
    return Success(id, std::move(result));
  }
  const Json revision = Member(Member(params, "_meta"), "io.modelcontextprotocol/protocolVersion");
  if (revision.is_string() && revision != kStatelessRevision) {
    Reply reply = Failure(id, kUnsupportedRevision, "Unsupported protocol version");
    reply.message["error"]["data"] = {{"requested", revision},
                                      {"supported", Json::array({kStatelessRevision})}};
    return reply;
  }
  if (method == "server/discover") {
    Json result = Introduction(options);
    result["supportedVersions"] = Json::array({kStatelessRevision});
    return Success(id, Uncached(std::move(result)));
  }
  // Some clients refuse any member in this result.
  if (method == "ping") return Reply{{{"jsonrpc", "2.0"}, {"id", id}, {"result", Json::object()}}};
  if (method == "tools/list") return Success(id, Uncached({{"tools", ListTools(options)}}));
  if (method != "tools/call") return Failure(id, kMethodNotFound, Str("no method {}", method));

  const Json name = Member(params, "name");
  const Json arguments = Member(params, "arguments");
  const std::vector<std::string> tools = Map(Tools(options), &Tool::name);
  if (!name.is_string() || !Contains(tools, name.get<std::string>())) {
    return Failure(id, kInvalidParams, Str("no tool {}; there are {}", Dump(name), Join(tools)));
  }
  if (!arguments.is_null() && !arguments.is_object()) {
    return Failure(id, kInvalidParams, "arguments must be an object");
  }
  return Call{id, name, arguments.is_null() ? Json::object() : arguments};
}

}  // namespace

Action Interpret(const McpOptions& options, std::string_view line) {
  if (line.size() > kMaxMessageBytes) {
    return Failure({}, kInvalidRequest, Str("a message may have {}", ByteSize(kMaxMessageBytes)));
  }
  if (Trim(line).empty()) return Ignore();
  bool too_deep = false;
  const auto limit_depth = [&](int depth, Json::parse_event_t, Json&) {
    too_deep |= depth > kMaxNesting;
    return !too_deep;
  };
  const Json message = Json::parse(line, limit_depth, false);
  if (too_deep) {
    return Failure({}, kInvalidRequest, Str("a message may nest {} levels", kMaxNesting));
  }
  if (message.is_discarded()) return Failure({}, kParseError, "the line is not JSON");

  const Json id = Member(message, "id");
  const Json method = Member(message, "method");
  const Json params = Member(message, "params");
  const bool has_id = id.is_string() || id.is_number_integer();
  if (method.is_null() && (message.contains("result") || message.contains("error")))
    return Ignore();
  if (Member(message, "jsonrpc") != "2.0" || !method.is_string() ||
      has_id != message.contains("id")) {
    return Failure(has_id ? id : Json(), kInvalidRequest, "send one JSON-RPC 2.0 request a line");
  }
  if (has_id) return Answer(options, id, method, params);
  if (method == "notifications/cancelled") return Cancel{Member(params, "requestId")};
  return Ignore();
}

Json ReplyTo(const Call& call, const Json& outcome) {
  const bool failed = outcome.contains("error");
  const std::string text = failed ? DescribeFailure(outcome) : Dump(outcome["result"]);
  Json result = {{"content", Json::array({{{"type", "text"}, {"text", text}}})},
                 {"isError", failed}};
  result["structuredContent"] = failed ? outcome : outcome["result"];
  return Success(call.id, std::move(result)).message;
}

}  // namespace lakekey::mcp
