#include "apply/cdc_declaration.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "apply/side_tables.h"
#include "base/error.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "storage/storage.h"

namespace lakekey::apply {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 2;

// Calls visit(name, member) for all that is stored.
template <typename Declaration, typename Visit>
void ForEachMember(Declaration& declaration, const Visit& visit) {
  visit("id", declaration.id);
  visit("key", declaration.key);
  visit("scd", declaration.scd);
  visit("sequenceBy", declaration.sequence_by);
  visit("storesSequence", declaration.stores_sequence);
  visit("fromSnapshots", declaration.from_snapshots);
  visit("ignoresNulls", declaration.ignores_nulls);
  visit("hasPartialEvents", declaration.has_partial_events);
  visit("trackHistory", declaration.track_history);
  visit("trackHistoryExcept", declaration.track_history_except);
  visit("effectiveTime", declaration.effective_time);
  visit("deleteWhen", declaration.delete_when);
  visit("truncateWhen", declaration.truncate_when);
}

// These are stored only if they are not empty.
constexpr std::array kOptionalMembers = {std::pair{"state", &CdcDeclaration::state},
                                         std::pair{"absent", &CdcDeclaration::absent},
                                         std::pair{"order", &CdcDeclaration::order}};

// A late event can fill what a later one lacks only if the hidden state has whole events.
CdcDeclaration WithAbsent(CdcDeclaration declaration, const std::optional<Absent>& absent) {
  if (absent) declaration.absent = absent == Absent::kKeep ? kAbsentKeeps : kAbsentIsNull;
  if (absent == Absent::kKeep && !declaration.KeepsEvents()) {
    declaration.has_partial_events = true;
    declaration.stores_sequence = false;
  }
  return declaration;
}

}  // namespace

table::Progress OpenProgress(const Context& context, const CdcDeclaration& declaration,
                             const table::SnapshotPtr& table, bool adopt) {
  return {context,
          table,
          {.job = Str("{}.{}", kCdcProperty, declaration.id),
           .ownership = table::Ownership::kExclusive,
           .is_expected = table && table->definition()->Property(kCdcProperty),
           .adopt = adopt,
           .way_on = Msg("go on from the rows as they are, with `--adopt`"),
           .open = catalog::OpenTable}};
}

std::string CdcDeclaration::StatePath(const std::string& table) const {
  if (auto beside = StateTableOf(table)) return *std::move(beside);
  return storage::JoinPath(storage::JoinPath(table, kStateFolder), state.empty() ? id : state);
}

std::vector<std::string> TableKey(const CdcDeclaration& declaration) {
  std::vector<std::string> key = declaration.key;
  if (declaration.scd == 2) key.emplace_back(index::kStartColumn);
  return key;
}

Rule SequenceRule(const CdcDeclaration& declaration) {
  if (!declaration.stores_sequence) return {};
  std::vector<std::string> names = declaration.sequence_by;
  for (std::string& name : names) {
    if (name.find_first_of(" ,()'\"") != std::string::npos) name = Quote(name, '"');
  }
  return Rule::Latest(names);
}

std::optional<CdcDeclaration> ReadCdcDeclaration(const table::Definition& table) {
  const auto text = table.Property(kCdcProperty);
  if (!text) return std::nullopt;
  CdcDeclaration declaration;
  try {
    const Json json = Json::parse(*text);
    if (json.at("version") != 1 && json.at("version") != kFormatVersion) {
      throw Error(ErrorKind::kUnsupported,
                  Str("the property {} of {} is from a later lakekey", kCdcProperty, table.path()),
                  "upgrade lakekey");
    }
    ForEachMember(declaration,
                  [&](const char* name, auto& member) { json.at(name).get_to(member); });
    for (const auto& [name, member] : kOptionalMembers) declaration.*member = json.value(name, "");
  } catch (const Json::exception&) {
    declaration = {};
  }
  if (declaration.id.empty() || declaration.key.empty() ||
      (declaration.id + declaration.state).find_first_not_of("0123456789abcdef-") !=
          std::string::npos) {
    throw Error(
        ErrorKind::kBadInput, Str("the property {} of {} is damaged", kCdcProperty, table.path()),
        Msg("go back to a version from before it was changed, with `lakekey table restore`"));
  }
  return declaration;
}

void UpgradeDeclaration(table::Transaction& transaction) {
  const auto text = transaction.definition()->Property(kCdcProperty);
  if (text && Json::parse(*text).at("version") != kFormatVersion)
    Declare(*ReadCdcDeclaration(*transaction.definition()), transaction);
}

void Declare(const CdcDeclaration& declaration, table::Transaction& transaction) {
  Json json = {{"version", kFormatVersion}};
  ForEachMember(declaration, [&](const char* name, const auto& member) { json[name] = member; });
  for (const auto& [name, member] : kOptionalMembers) {
    if (!(declaration.*member).empty()) json[name] = declaration.*member;
  }
  transaction.SetProperty(kCdcProperty, json.dump());
}

CdcDeclaration Reconcile(const CdcOptions& options, const std::optional<CdcDeclaration>& declared) {
  if (!declared) {
    return WithAbsent({.id = NewUuid(),
                       .key = options.key,
                       .scd = options.scd.value_or(1),
                       .sequence_by = options.sequence_by,
                       .from_snapshots = options.snapshot_version.has_value(),
                       .ignores_nulls = options.ignore_null_updates,
                       .has_partial_events = options.ignore_null_updates || options.debezium,
                       .order = std::string(
                           options.debezium && !options.sequence_by.empty() ? kSequenceOrder : ""),
                       .track_history = options.track_history,
                       .track_history_except = options.track_history_except,
                       .effective_time = options.effective_time,
                       .delete_when = options.delete_when,
                       .truncate_when = options.truncate_when},
                      options.absent);
  }
  const auto refuse = [&](bool differs, const Message& made) {
    if (!differs) return;
    throw Error(ErrorKind::kUsage,
                Msg("{} was made {}, and that cannot change", options.table.path, made),
                "give the flag as it was then, or apply the events to a new table");
  };
  const auto same_names = [&](const Message& flag, const std::vector<std::string>& given,
                              const std::vector<std::string>& made) {
    refuse(!given.empty() && !std::ranges::is_permutation(given, made, IsSameName),
           made.empty() ? Msg("without {}", flag) : Msg("with {} {}", flag, Join(made, ",")));
  };
  same_names(Msg("`--key`"), options.key, declared->key);
  same_names(Msg("`--track-history`"), options.track_history, declared->track_history);
  same_names(Msg("`--track-history-except`"), options.track_history_except,
             declared->track_history_except);
  refuse(options.scd.value_or(declared->scd) != declared->scd,
         Msg("with `--scd {}`", declared->scd));
  refuse(options.ignore_null_updates && !declared->ignores_nulls,
         Msg("without `--ignore-null-updates`"));
  refuse(!options.effective_time.empty() && declared->effective_time.empty(),
         Msg("without `--effective-time`"));
  const bool has_source = !options.source.path.empty() || options.source.stream != nullptr;
  refuse(has_source && options.purge.empty() &&
             options.snapshot_version.has_value() != declared->from_snapshots,
         Msg("{} `--snapshot-version`", declared->from_snapshots ? "with" : "without"));

  CdcDeclaration declaration = WithAbsent(*declared, options.absent);
  refuse(!declared->absent.empty() && declaration.absent != declared->absent,
         Msg("with `--absent {}`", declared->absent));
  // Each source may have its own names for a sequence that is hidden.
  if (!options.effective_time.empty()) declaration.effective_time = options.effective_time;
  if (options.sequence_by.empty()) return declaration;
  refuse(declared->stores_sequence
             ? !std::ranges::equal(options.sequence_by, declared->sequence_by, IsSameName)
             : options.sequence_by.size() != declared->sequence_by.size(),
         Msg("with `--sequence-by` {}", Join(declared->sequence_by, ",")));
  declaration.sequence_by = options.sequence_by;
  return declaration;
}

void RequireNoCdc(const table::Definition& table, std::string_view command) {
  if (!table.Property(kCdcProperty)) return;
  throw Error(
      ErrorKind::kUsage,
      Msg("{} is kept by `lakekey cdc`, and {} would put it out of step with its hidden state",
          table.path(), command),
      Msg("send the change as an event; to stop taking events: `lakekey key drop {}`",
          table.path()));
}

}  // namespace lakekey::apply
