#include "apps/pipeline/dataset_state.h"

#include <arrow/type.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace lakekey::pipeline {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 2;

std::string AppId(const std::string& what) { return "lakekey.run.v1." + what; }

}  // namespace

std::optional<DatasetState> ReadState(const table::SnapshotPtr& table) {
  const auto text = table ? table->definition()->Property(kStateProperty) : std::nullopt;
  if (!text) return std::nullopt;
  try {
    const Json json = Json::parse(*text);
    if (json.at("version") != 1 && json.at("version") != kFormatVersion) {
      throw Error(
          ErrorKind::kUnsupported,
          Str("the property {} of {} is from a later lakekey", kStateProperty, table->path()),
          "upgrade lakekey");
    }
    DatasetState state{.has_progress = json.at("version") != 1 || !table->files().empty()};
    json.at("shape").get_to(state.shape);
    json.at("generation").get_to(state.generation);
    json.at("definition").get_to(state.definition);
    json.at("constraints").get_to(state.constraints);
    json.at("fileColumns").get_to(state.file_columns);
    return state;
  } catch (const Json::exception&) {
    throw Error(
        ErrorKind::kBadInput,
        Str("the property {} of {} is damaged", kStateProperty, table->path()),
        Msg("go back to a version from before it was changed, with `lakekey table restore`"));
  }
}

void Store(const DatasetState& state, table::Transaction& transaction) {
  const Json json = {{"version", kFormatVersion},        {"shape", state.shape},
                     {"generation", state.generation},   {"definition", state.definition},
                     {"constraints", state.constraints}, {"fileColumns", state.file_columns}};
  transaction.SetProperty(kStateProperty, Dump(json));
}

std::optional<std::int64_t> ReadNumber(const table::SnapshotPtr& table, const std::string& what) {
  return table::AppVersionOf(table, AppId(what));
}

void StoreNumber(const std::string& what, std::int64_t value, table::Transaction& transaction) {
  transaction.SetAppVersion(AppId(what), value);
}

std::string DescribeIdentity(const table::Snapshot& table) {
  const table::Definition& definition = *table.definition();
  std::string text = definition.id();
  for (const table::Field& column : definition.columns())
    text += Str(" {} {} {}", column.name, column.physical_name, column.type->ToString());
  return text;
}

std::string DescribeContent(const table::Snapshot& table) {
  std::vector<std::string> files;
  for (const table::FilePtr& file : table.files())
    files.push_back(file->path + " " + file->DeletesId());
  std::ranges::sort(files);
  return Str("{} {}\n", DescribeIdentity(table), Digest(Join(files, "\n")));
}

}  // namespace lakekey::pipeline
