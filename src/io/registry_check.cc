#include "io/registry_check.h"

#include "base/error.h"

namespace lakekey::io {

bool RegistryCheck::Add(const KafkaMessage& message) {
  const bool is_tombstone = message.value.empty();
  if (is_tombstone && !reads_keys_) return false;
  auto suspicion = decoder_.Suspect(is_tombstone ? message.key : message.value);
  if (!suspicion) {
    if (!is_tombstone) open_.erase(message.partition);
    return false;
  }
  const Doubt doubt{message.offset, std::move(*suspicion)};
  if (doubt.suspicion.is_common) Refuse(message.partition, doubt);
  open_.try_emplace(message.partition, doubt);
  return true;
}

void RegistryCheck::Finish() const {
  if (!open_.empty()) Refuse(open_.begin()->first, open_.begin()->second);
}

void RegistryCheck::Refuse(std::int32_t partition, const Doubt& doubt) const {
  throw Error(ErrorKind::kBadInput,
              Str("{}, partition {}, offset {}: {}; no message of schema {} can be read, so the "
                  "registry may be behind or the wrong one, and nothing is quarantined",
                  url_, partition, doubt.offset, doubt.suspicion.problem, doubt.suspicion.id),
              Msg("check that `--schema-registry` is the producer's, and run the command again; if "
                  "the messages are to blame, add `--kafka {}`",
                  Str("schema.registry.quarantine.ids={}", doubt.suspicion.id)));
}

}  // namespace lakekey::io
