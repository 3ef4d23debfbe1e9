#include "delta/protocol.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace lakekey::delta {
namespace {

// From these versions on, a protocol lists its features.
constexpr int kListingReader = 3;
constexpr int kListingWriter = 7;

struct Feature {
  std::string_view name;
  int reader_version;
  int writer_version;
};

// What lakekey implements, with the least versions that can carry each. Anything else is refused.
constexpr auto kFeatures = std::to_array<Feature>({
    {"appendOnly", 1, 2},
    {"invariants", 1, 2},
    {"checkConstraints", 1, 3},
    {"changeDataFeed", 1, 4},
    {"generatedColumns", 1, 4},
    {"columnMapping", 2, 5},
    {"identityColumns", 1, 6},
    {"allowColumnDefaults", 1, 7},
    {"checkpointProtection", 1, 7},
    {"clustering", 1, 7},
    {"collations", 1, 7},
    {"collations-preview", 1, 7},
    {"domainMetadata", 1, 7},
    {"icebergCompatV1", 1, 7},
    {"icebergCompatV2", 1, 7},
    {"inCommitTimestamp", 1, 7},
    {"materializePartitionColumns", 1, 7},
    {"rowTracking", 1, 7},
    {"deletionVectors", 3, 7},
    {"timestampNtz", 3, 7},
    {"typeWidening", 3, 7},
    {"typeWidening-preview", 3, 7},
    {"v2Checkpoint", 3, 7},
    {"vacuumProtocolCheck", 3, 7},
    {"variantShredding", 3, 7},
    {"variantShredding-preview", 3, 7},
    {"variantType", 3, 7},
    {"variantType-preview", 3, 7},
});

const Feature* Find(std::string_view name) {
  const auto* found = std::ranges::find(kFeatures, name, &Feature::name);
  return found == kFeatures.end() ? nullptr : found;
}

bool Lists(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

void RequireKnown(const std::vector<std::string>& names, std::string_view verb, const Log& log) {
  for (const std::string& name : names) {
    if (Find(name) != nullptr) continue;
    if (name == "catalogManaged" && log.IsCatalogManaged()) continue;
    throw Error(ErrorKind::kUnsupported,
                Str("cannot {} {}: it has the Delta feature {}, which lakekey does not implement",
                    verb, log.table(), name),
                name.starts_with("catalog")
                    ? "its catalog decides which commits count, so name it as "
                      "uc://CATALOG.SCHEMA.TABLE, or use an engine that asks the catalog"
                    : "drop the feature with the engine that added it, or work on a copy");
  }
}

void RequireVersion(int version, int highest, std::string_view role, std::string_view table) {
  if (version >= 1 && version <= highest) return;
  throw Error(ErrorKind::kUnsupported,
              Str("{} needs Delta {} version {}, and lakekey implements 1 to {}", table, role,
                  version, highest),
              "use the engine that wrote the table");
}

}  // namespace

void RequireReadable(const Protocol& protocol, const Log& log) {
  RequireVersion(protocol.reader_version, kListingReader, "reader", log.table());
  RequireKnown(protocol.reader_features, "read", log);
}

void RequireWritable(const Protocol& protocol, const Log& log) {
  log.RequireWritable();
  RequireReadable(protocol, log);
  RequireVersion(protocol.writer_version, kListingWriter, "writer", log.table());
  RequireKnown(protocol.writer_features, "write to", log);
}

bool Supports(const Protocol& protocol, std::string_view feature) {
  if (Lists(protocol.reader_features, feature) || Lists(protocol.writer_features, feature)) {
    return true;
  }
  const Feature* known = Find(feature);
  return known != nullptr && protocol.writer_version < kListingWriter &&
         known->writer_version <= protocol.writer_version &&
         known->reader_version <= protocol.reader_version;
}

void AddFeature(Protocol& protocol, std::string_view feature) {
  const Feature* added = Find(feature);
  Require(added != nullptr, "only implemented features are added");
  if (Supports(protocol, feature)) return;
  Protocol raised = protocol;
  raised.reader_version = std::max(protocol.reader_version, added->reader_version);
  raised.writer_version = std::max(protocol.writer_version, added->writer_version);
  for (const Feature& kept : kFeatures) {
    if (&kept != added && !Supports(protocol, kept.name)) continue;
    if (raised.writer_version == kListingWriter && !Lists(raised.writer_features, kept.name)) {
      raised.writer_features.emplace_back(kept.name);
    }
    if (raised.reader_version == kListingReader && kept.reader_version > 1 &&
        !Lists(raised.reader_features, kept.name)) {
      raised.reader_features.emplace_back(kept.name);
    }
  }
  protocol = std::move(raised);
}

}  // namespace lakekey::delta
