#include "lakekey/handles.h"

#include <filesystem>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/handle_cache.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "query/lake.h"
#include "storage/storage.h"

namespace lakekey {
namespace {

// Links are left as they are, so that each call follows them anew.
std::string Anchored(const std::string& path) {
  if (path.empty()) throw Error(ErrorKind::kUsage, "the path is empty", "give a folder or a URL");
  if (storage::IsRemote(path)) return path;
  return path == "." ? std::filesystem::current_path() : std::filesystem::absolute(path);
}

Resources WithCache(Resources resources) {
  if (!resources.cache) resources.cache = std::make_shared<HandleCache>();
  return resources;
}

void FillDefaults(Resources& call, const Resources& handle) {
  const auto fill = [](auto& value, const auto& by_default) {
    if (!value) value = by_default;
  };
  fill(call.threads, handle.threads);
  fill(call.memory_limit_bytes, handle.memory_limit_bytes);
  if (call.temp_dir.empty()) call.temp_dir = handle.temp_dir;
  fill(call.on_progress, handle.on_progress);
  fill(call.on_warning, handle.on_warning);
  fill(call.cancelled, handle.cancelled);
  fill(call.stress.collide, handle.stress.collide);
  fill(call.stress.spill, handle.stress.spill);
  if (call.stress.force.empty()) call.stress.force = handle.stress.force;
  fill(call.allow_spark_writers, handle.allow_spark_writers);
  fill(call.spell, handle.spell);
  call.cache = handle.cache;
}

[[noreturn]] void ThrowOtherPlace(const std::string& name, const std::string& other) {
  throw Error(ErrorKind::kUsage, Str("the handle stands for {}, and not for {}", name, other),
              "leave that out of the options, or use another handle");
}

void SetPlace(std::string& path, const std::string& name) {
  if (!path.empty() && !storage::IsSamePlace(path, name)) ThrowOtherPlace(name, path);
  path = name;
}

// For a Source or an Output.
template <typename Place>
void SetPlace(Place& place, const std::string& name) {
  if (place.stream != nullptr) ThrowOtherPlace(name, "an Arrow stream");
  SetPlace(place.path, name);
}

// The options with a handle's name in their member `place`, and with its resources.
template <typename Options>
const Options& Bound(Options& options, auto& place, const std::string& name,
                     const Resources& resources) {
  SetPlace(place, name);
  if constexpr (requires { options.resources; }) FillDefaults(options.resources, resources);
  return options;
}

// The path of a lake in which any table may be read and written.
const std::string& UnrestrictedPath(const LakeOptions& lake) {
  if (!lake.confined && lake.only.empty()) return lake.path;
  throw Error(ErrorKind::kUsage, "a session whose lake is restricted only runs queries",
              "use a session whose lake is not confined, and shows every table");
}

// The options of a lake's commands name "." unless they are given a path.
std::string& Unset(std::string& lake) { return lake == "." ? lake.erase() : lake; }

}  // namespace

Table::Table(const std::string& name, Resources resources)
    : name_(Anchored(name)), resources_(WithCache(std::move(resources))) {}

std::optional<std::int64_t> Table::version() const {
  const table::SnapshotPtr latest = catalog::FindTable(Context(resources_), name_);
  return latest ? std::optional(latest->version().number()) : std::nullopt;
}

void Table::Refresh() const { catalog::OpenTable(Context(resources_), name_); }

CheckReport Table::Check(CheckOptions options) const {
  return lakekey::Check(Bound(options, options.source, name_, resources_));
}

DedupReport Table::Dedup(DedupOptions options) const {
  return lakekey::Dedup(Bound(options, options.source, name_, resources_));
}

CatReport Table::Cat(CatOptions options) const {
  return lakekey::Cat(Bound(options, options.source, name_, resources_));
}

DiffReport Table::Diff(DiffOptions options) const {
  return lakekey::Diff(Bound(options, options.source, name_, resources_));
}

GetReport Table::Get(GetOptions options) const {
  return lakekey::Get(Bound(options, options.table, name_, resources_));
}

ProfileReport Table::Profile(ProfileOptions options) const {
  return lakekey::Profile(Bound(options, options.source, name_, resources_));
}

StreamReport Table::Stream(StreamOptions options) const {
  return lakekey::Stream(Bound(options, options.source, name_, resources_));
}

SyncReport Table::Sync(SyncOptions options) const {
  return lakekey::Sync(Bound(options, options.source, name_, resources_));
}

VerifySyncReport Table::VerifySync(SyncOptions options) const {
  return lakekey::VerifySync(Bound(options, options.source, name_, resources_));
}

MergeReport Table::Merge(MergeOptions options) const {
  return lakekey::Merge(Bound(options, options.table, name_, resources_));
}

DeleteReport Table::Delete(DeleteOptions options) const {
  return lakekey::Delete(Bound(options, options.table, name_, resources_));
}

CdcReport Table::Cdc(CdcOptions options) const {
  return lakekey::Cdc(Bound(options, options.table, name_, resources_));
}

ForgetReport Table::Forget(ForgetOptions options) const {
  return lakekey::Forget(Bound(options, options.table, name_, resources_));
}

KeysReport Table::AddKeys(AddKeysOptions options) const {
  return lakekey::AddKeys(Bound(options, options.table, name_, resources_));
}

KeysReport Table::ShowKeys() const { return lakekey::ShowKeys(name_, resources_); }

KeysReport Table::DropKeys(DropKeysOptions options) const {
  return lakekey::DropKeys(Bound(options, options.table, name_, resources_));
}

ExportKeysReport Table::ExportKeys(ExportKeysOptions options) const {
  return lakekey::ExportKeys(Bound(options, options.table, name_, resources_));
}

TableReport Table::Describe(DescribeOptions options) const {
  return lakekey::DescribeTable(Bound(options, options.table, name_, resources_), resources_);
}

HistoryReport Table::History(HistoryOptions options) const {
  return lakekey::History(Bound(options, options.table, name_, resources_), resources_);
}

AlterReport Table::Alter(AlterOptions options) const {
  return lakekey::Alter(Bound(options, options.table, name_, resources_), resources_);
}

RestoreReport Table::Restore(RestoreOptions options) const {
  return lakekey::Restore(Bound(options, options.table, name_, resources_), resources_);
}

CompactReport Table::Compact(CompactOptions options) const {
  return lakekey::Compact(Bound(options, options.table, name_, resources_), resources_);
}

RegisterReport Table::Register(RegisterOptions options) const {
  return lakekey::Register(Bound(options, options.table, name_, resources_), resources_);
}

VacuumReport Table::Vacuum(VacuumOptions options) const {
  return lakekey::Vacuum(Bound(options, options.table, name_, resources_), resources_);
}

Session::Session(LakeOptions lake, Resources resources)
    : lake_(std::move(lake)), resources_(WithCache(std::move(resources))) {
  lake_.path = Anchored(lake_.path);
}

Table Session::Table(const std::string& name) const {
  const query::Lake lake({.path = UnrestrictedPath(lake_)});
  return lakekey::Table(lake.PathFor(SplitName(name, "\"`")), resources_);
}

SqlReport Session::Sql(SqlOptions options) const {
  const LakeOptions given = std::exchange(options.lake, lake_);
  if (given != LakeOptions{.path = given.path, .text = given.text})
    ThrowOtherPlace(lake_.path, "a lake with other restrictions");
  options.lake.path = given.path;
  if (given.text != TextOptions()) options.lake.text = given.text;
  return lakekey::Sql(Bound(options, Unset(options.lake.path), lake_.path, resources_));
}

RunReport Session::Run(RunOptions options) const {
  return lakekey::Run(Bound(options, Unset(options.lake), UnrestrictedPath(lake_), resources_));
}

AuditReport Session::Audit(AuditOptions options) const {
  if (options.text == TextOptions()) options.text = lake_.text;
  return lakekey::Audit(Bound(options, Unset(options.lake), UnrestrictedPath(lake_), resources_));
}

}  // namespace lakekey
