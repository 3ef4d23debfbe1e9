#include "lakekey/mcp.h"

#include "cli/commands.h"

namespace lakekey::cli {
namespace {

int RunMcp(McpOptions& options, Reporter& /*reporter*/) {
  ServeMcp(options);
  return kExitOk;
}

}  // namespace

void AddMcp(Commands& commands) {
  commands.push_back({.name = "mcp",
                      .summary = "Serve guarded, read-only SQL to an AI assistant, on stdio",
                      .examples = R"(  lakekey mcp --lake /data/lake
  lakekey mcp --lake /data/lake --only 'orders,customers(customer_id,country)'
  lakekey mcp --lake /data/lake --max-rows 50 --timeout 10s --log calls.jsonl)",
                      .prepare = Prepare(RunMcp)});
}

}  // namespace lakekey::cli
