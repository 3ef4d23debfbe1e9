#include "query/engine_reuse.h"

#include <memory>
#include <utility>

#include "base/error.h"
#include "base/handle_cache.h"
#include "base/ranges.h"
#include "base/text.h"
#include "query/table_subset.h"

namespace lakekey::query {
namespace {

// DuckDB and the checksum verifier remember files that have left their tables. A new engine after
// so many calls bounds that.
constexpr int kMaxCalls = 1000;

// What an engine is built for, apart from its LakeOptions.
std::string DescribeSetup(const Context& call, const Lake& lake) {
  return Str("{} {} {} {} {} {}", call.threads(), call.memory_limit_bytes(), call.stress().spill,
             call.stress().collide, Quote(call.temp_dir(), '"'), ReadableFolder(lake));
}

// An engine with what it borrows. Its context passes callbacks on to the call that has it.
struct ReusableEngine {
  ReusableEngine(const Context& first_call, const Lake& first_lake)
      : call(&first_call), context(Forwarding()), lake(first_lake), engine(context, lake) {}

  Resources Forwarding() const {
    Resources resources = call->resources();
    resources.cancelled = [this] {
      return call->resources().cancelled && call->resources().cancelled();
    };
    resources.on_warning = [this](std::string_view message) { call->Warn(message); };
    resources.on_progress = [this](std::string_view step, std::int64_t done, std::int64_t total) {
      call->ReportProgress(step, done, total);
    };
    resources.spell = [this](const Message& message) { return call->Spell(message); };
    // The cache owns this object, which must not own the cache in turn.
    resources.cache = {std::shared_ptr<void>(), &call->cache()};
    return resources;
  }

  const Context* call;
  Context context;
  Lake lake;
  Engine engine;
  std::string setup = DescribeSetup(context, lake);
  int calls = 0;
};

}  // namespace

void WithEngine(const Context& call, const SqlOptions& options,
                const std::function<void(Engine&, const Lake&)>& work) {
  Lake lake(options.lake);
  if (!options.resources.cache) {
    Engine engine(call, lake, options.query);
    work(engine, lake);
    return;
  }
  constexpr const char* kKey = "engine";
  auto held = call.cache().Take<ReusableEngine>(kKey);
  if (!held || held->lake.options() != options.lake || held->setup != DescribeSetup(call, lake))
    held = std::make_shared<ReusableEngine>(call, lake);
  held->call = &call;
  held->lake = std::move(lake);
  held->engine.StartCall(options.query);
  const auto keep = [&] {
    // A seed is the one state of a connection that a query can set.
    const bool is_seeded = Contains(Lower(options.sql), "setseed");
    if (++held->calls < kMaxCalls && !is_seeded && held->engine.EndCall())
      call.cache().Put(kKey, held);
  };
  try {
    work(held->engine, held->lake);
  } catch (const Error& error) {
    // Any other failure may have left a table half read.
    if (error.kind() == ErrorKind::kUsage || error.kind() == ErrorKind::kViolation) keep();
    throw;
  }
  keep();
}

}  // namespace lakekey::query
