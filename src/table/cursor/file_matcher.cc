#include "table/cursor/file_matcher.h"

#include <algorithm>
#include <filesystem>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "format/registry.h"
#include "keys/hash.h"
#include "storage/names.h"
#include "table/cursor/rotated_names.h"
#include "table/cursor/version1_files.h"

namespace lakekey::table {
namespace {

// A rotated copy is no older than its original was, but a file system may round its time.
constexpr std::int64_t kTimeRoundingMs = 2000;
// So many decompressed files are kept for their reader. Each holds a descriptor.
constexpr int kMaxKeptTexts = 32;

std::string CanonicalFolder(std::string_view folder) {
  return storage::JoinPath(storage::Canonical(folder.empty() ? "." : std::string(folder)), "");
}

// Whether the source lies as it did to one of the anchors.
bool MovedTogether(const KnownSource& before, const KnownSource& now) {
  namespace fs = std::filesystem;
  for (std::size_t i = 0; i < std::min(before.anchors.size(), now.anchors.size()); ++i) {
    const fs::path way = fs::path(before.root).lexically_relative(before.anchors[i]);
    if (!way.empty() && way == fs::path(now.root).lexically_relative(now.anchors[i])) return true;
  }
  return false;
}

// Equal bytes under other Hive folders give other rows.
bool HasPartitionsOf(const std::string& place, std::string_view relative) {
  return std::ranges::all_of(
      std::filesystem::path(FolderPart(relative)), [&](const std::filesystem::path& folder) {
        return !Contains(folder.native(), "=") || Contains(place, Str("/{}/", folder.native()));
      });
}

class Matcher {
 public:
  Matcher(const Context& context, const MatchOptions& options, const FileListing& listing,
          FileRecord& record, bool is_migrating)
      : context_(context),
        options_(options),
        listing_(listing),
        record_(record),
        is_migrating_(is_migrating),
        spelled_root_(listing.is_one_file ? std::string(FolderPart(listing.root))
                                          : storage::JoinPath(listing.root, "")) {}

  FileMatches Run() && {
    const FileRecord::EntriesByPlace& present = record_.Present(DescribeSource());
    for (const std::string& path : listing_.paths) AddListed(path);
    if (record_.empty()) return std::move(result_);
    for (const auto& [place, entry] : present) {
      if (!listed_.contains(place)) AddUnlisted(entry);
    }
    ForEachUnmatched(&Matcher::MatchByName);
    ForEachUnmatched(&Matcher::MatchInFormerFolders);
    std::ranges::sort(displaced_, {}, [](const Displaced& item) { return item.entry.serial; });
    FindNewlyNamed();
    for (Displaced& item : displaced_) FindRotated(item);
    for (const Displaced& item : displaced_) MarkUnseenRotations(item);
    ForEachUnmatched(&Matcher::MatchByInode);
    ForEachUnmatched(&Matcher::MatchReturned);
    ForEachUnmatched(&Matcher::MatchByContent);
    for (const Displaced& item : displaced_) Conclude(item);
    return std::move(result_);
  }

 private:
  // An entry whose file is no longer under its name.
  struct Displaced {
    FileEntry entry;
    std::string place;              // That name, in the folder where the source is now.
    Candidate* occupant = nullptr;  // The file that has the name.
    Candidate* rotated = nullptr;
  };

  // The files of a folder that the listing left out.
  struct Unlisted {
    std::map<std::string, storage::FileStatus> by_place;
    std::unordered_map<std::uint64_t, std::string> by_id;
  };

  // Returns what the places of the source's files, and of their rotated names, start with.
  std::string DescribeSource() {
    KnownSource& source = result_.source;
    source.root = CanonicalRoot(listing_);
    for (const std::string& anchor : options_.anchors)
      source.anchors.push_back(CanonicalFolder(anchor));
    const std::string pattern =
        options_.source.substr(std::min(spelled_root_.size(), options_.source.size()));
    source.id = keys::HashBytes(source.root + pattern);
    return std::string(RotationStem(source.root + pattern.substr(0, pattern.find_first_of("*?["))));
  }

  std::optional<std::string_view> Relative(const std::string& place) const {
    const std::string& root = result_.source.root;
    if (!place.starts_with(root)) return std::nullopt;
    return std::string_view(place).substr(root.size());
  }

  std::string Spelled(const std::string& place) const {
    const auto relative = Relative(place);
    return relative ? spelled_root_ + std::string(*relative) : place;
  }

  void AddListed(const std::string& path) {
    context_.CheckCancelled();
    const auto object = listing_.objects.find(path);
    const auto status = object != listing_.objects.end() ? storage::StatusOf(object->second)
                                                         : storage::FindStatus(path);
    if (!status) return;
    const auto [folder, is_new] = canonical_folders_.try_emplace(std::string(FolderPart(path)));
    if (is_new) folder->second = CanonicalFolder(folder->first);
    const std::string place = status->is_link ? storage::Canonical(path)
                                              : folder->second + path.substr(folder->first.size());
    if (listed_.insert(place).second) Add(path, place, *status, true);
  }

  void AddUnlisted(const FileEntry& entry) {
    const bool is_own =
        entry.source == result_.source.id || (is_migrating_ && IsBelowFolder(entry));
    if (!is_own && !entry.is_rotated) return;
    const std::string path = Spelled(entry.place);
    const auto status = entry.is_rotated ? storage::FindStatus(path) : std::nullopt;
    if (status && is_own) Add(path, entry.place, *status, false);
    if (!status) displaced_.push_back({entry, entry.place});
  }

  // An entry of an earlier release does not name its source, and a glob may leave its file out.
  bool IsBelowFolder(const FileEntry& entry) const {
    return result_.source.id == keys::HashBytes(result_.source.root) ||
           !storage::FindStatus(entry.place);
  }

  // Null for a file that is finished and has not changed.
  Candidate* Add(const std::string& path, const std::string& place,
                 const storage::FileStatus& status, bool is_listed) {
    const auto entry = record_.FindPresent(place);
    if (entry && entry->is_finished && entry->stamp == StampOf(status)) {
      claimed_.insert(entry->serial);
      result_.listed_with_rows += is_listed && entry->HasRows() ? 1 : 0;
      return nullptr;
    }
    Candidate& candidate = result_.candidates.emplace_back(
        std::make_shared<SourceFile>(context_, options_.text, listing_.format, path, place, status),
        is_listed);
    if (status.inode != 0) by_id_.emplace(IdOf(status), &candidate);
    return by_place_[place] = &candidate;
  }

  static bool IsUnmatched(const Candidate& candidate) {
    return !candidate.recorded && !candidate.failure;
  }

  void ForEachUnmatched(void (Matcher::*match)(Candidate&)) {
    for (Candidate& candidate : result_.candidates) {
      if (IsUnmatched(candidate)) Reading(candidate, [&] { (this->*match)(candidate); });
    }
  }

  // Runs a step that may read the file, which may be half written or have just gone.
  template <typename Step>
  void Reading(Candidate& candidate, const Step& step) {
    context_.CheckCancelled();
    try {
      step();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBadInput && error.kind() != ErrorKind::kNotFound) throw;
      candidate.failure = std::current_exception();
    }
    const bool is_done = candidate.recorded && candidate.entry.is_finished;
    const bool keeps = !is_done && candidate.file->is_decoded() && kept_texts_++ < kMaxKeptTexts;
    keeps ? candidate.file->CloseBytes() : candidate.file->Close();
  }

  // The entry in today's form, if it is free and the file continues it.
  std::optional<FileEntry> Continued(const FileEntry& recorded, SourceFile& file) const {
    if (claimed_.contains(recorded.serial)) return std::nullopt;
    if (recorded.IsVersion1()) return UpgradeEntry(recorded, file);
    if (!file.Continues(recorded, options_.comparison)) return std::nullopt;
    FileEntry entry = recorded;
    if (entry.stamp == StampOf(file.status())) return entry;
    if (entry.content.size == 0) {
      entry.is_finished &= file.status().size == 0;
    } else if (entry.kind == ContentKind::kText) {
      // A closing total is left unread, in case it turns out to be a row.
      entry.is_finished =
          file.Text()->size() == entry.content.size ||
          (entry.is_finished && entry.file_size == file.status().size && entry.head == file.Head());
    }
    return entry;
  }

  void Pair(Candidate& candidate, const FileEntry& recorded, FileEntry entry) {
    candidate.file->Describe(entry);
    claimed_.insert(recorded.serial);
    result_.listed_with_rows += candidate.is_listed && entry.HasRows() ? 1 : 0;
    candidate.recorded = recorded;
    candidate.entry = std::move(entry);
    candidate.replaced.reset();
    candidate.original.reset();
  }

  bool TryPair(Candidate& candidate, const FileEntry& recorded) {
    auto entry = Continued(recorded, *candidate.file);
    if (entry) Pair(candidate, recorded, std::move(*entry));
    return entry.has_value();
  }

  bool FolderExists(const std::string& place) {
    const auto [folder, is_new] = existing_folders_.try_emplace(std::string(FolderPart(place)));
    if (is_new) folder->second = storage::For(place).Stat(folder->first).has_value();
    return folder->second;
  }

  // Unless rows are appended, one object answers for its folder, which spares requests.
  bool HasLeft(const std::string& place) {
    if (options_.appends || !storage::InObjectStore(place))
      return !FolderExists(place) || !storage::FindStatus(place);
    const auto [folder, is_new] = left_folders_.try_emplace(std::string(FolderPart(place)));
    if (is_new) folder->second = !storage::FindStatus(place);
    return folder->second;
  }

  // Whether the entry's file is still where it was, so that another with its content is a copy.
  bool IsInPlace(const FileEntry& entry, const Candidate& other) {
    if (entry.is_gone) return false;
    if (const auto found = by_place_.find(entry.place); found != by_place_.end())
      return found->second->failure != nullptr;
    if (!storage::InObjectStore(entry.place) &&
        storage::Canonical(entry.place) == other.file->place())
      return false;
    const auto status = FolderExists(entry.place) ? storage::FindStatus(entry.place) : std::nullopt;
    if (!status) return false;
    SourceFile file(context_, options_.text, listing_.format, entry.place, entry.place, *status);
    return Continued(entry, file).has_value();
  }

  // Whether equal bytes are enough to show that a file is this one. They are not if a run has seen
  // the entry's file gone, or if its folder was read once and others were after it: an export may
  // be A, B and A again on three days.
  bool IsCurrent(std::uint64_t source) const {
    const std::vector<KnownSource>& sources = record_.summary().sources;
    const auto known = std::ranges::find(sources, source, &KnownSource::id);
    return source == result_.source.id ||
           (known != sources.end() && (known == sources.begin() || known->was_read_again));
  }

  static bool HasSameTime(const FileEntry& entry, const SourceFile& file) {
    if (entry.IsVersion1()) return HasVersion1Stamp(entry, file.status());
    return entry.id != 0 && file.status().inode != 0 &&
           entry.modified_ms == file.status().modified_ms;
  }

  void MatchByName(Candidate& candidate) {
    SourceFile& file = *candidate.file;
    const auto entry = record_.FindPresent(file.place());
    if (!entry) return;
    // Any file continues an empty one, so the content cannot show that it was rotated.
    const bool may_have_rotated = !entry->HasRows() && entry->stamp != StampOf(file.status());
    const bool is_paired =
        (!may_have_rotated || entry->id == IdOf(file.status())) && TryPair(candidate, *entry);
    if (!is_paired || may_have_rotated) displaced_.push_back({*entry, file.place(), &candidate});
  }

  // Finds the entry of the same relative path, where the source was before.
  void MatchInFormerFolders(Candidate& candidate) {
    SourceFile& file = *candidate.file;
    const auto relative = Relative(file.place());
    if (!relative || record_.FindPresent(file.place())) return;
    for (const KnownSource& former : record_.summary().sources) {
      if (former.root == result_.source.root) continue;
      const bool is_together = MovedTogether(former, result_.source);
      if (!is_together && !IsCurrent(former.id) && !options_.appends) continue;
      const std::string place = former.root + std::string(*relative);
      auto entry = record_.FindPresent(place);
      if (!entry) entry = record_.FindGone(place);
      if (!entry || claimed_.contains(entry->serial) || listed_.contains(place)) continue;
      auto continued = entry->HasRows() ? Continued(*entry, file) : std::nullopt;
      if (continued && !is_together && IsInPlace(*entry, candidate)) {
        if (!candidate.original) candidate.original = entry;
      } else if (continued && (is_together || IsCurrent(former.id))) {
        return Pair(candidate, *entry, std::move(*continued));
      } else if (!continued && !entry->is_gone && (is_together || HasLeft(place))) {
        // Another folder may well have another file of this name, so only shared rows count.
        if (!is_together) elsewhere_.insert(entry->serial);
        displaced_.push_back({*entry, file.place(), &candidate});
        return;
      }
    }
  }

  const Unlisted& UnlistedBeside(const std::string& place) {
    const std::string folder(FolderPart(place));
    const auto [found, is_new] = unlisted_.try_emplace(folder);
    if (!is_new) return found->second;
    const std::string spelled = Spelled(folder).empty() ? "./" : Spelled(folder);
    const bool is_object = storage::InObjectStore(spelled);
    for (const storage::Entry& item : storage::For(spelled).List(spelled, "")) {
      if (item.is_folder || listed_.contains(folder + item.name)) continue;
      const auto status =
          is_object ? storage::StatusOf(item) : storage::FindStatus(spelled + item.name);
      if (!status || status->is_link) continue;
      found->second.by_place.emplace(folder + item.name, *status);
      found->second.by_id.emplace(IdOf(*status), folder + item.name);
    }
    return found->second;
  }

  // An object store is listed again only if there is a sign of rotation.
  static bool LooksBeside(const Displaced& item) {
    return item.occupant != nullptr || item.entry.is_rotated || item.entry.id != 0 ||
           !storage::InObjectStore(item.place);
  }

  // Makes an unlisted file a candidate, unless it belongs to another source.
  void Consider(const std::string& place, const storage::FileStatus& status) {
    if (!by_place_.contains(place) && !record_.FindPresent(place))
      Add(Spelled(place), place, status, false);
  }

  // The unmatched files whose names rotation could have made of the entry's, the oldest first.
  std::vector<Candidate*> Relatives(const Displaced& item) {
    const std::string stem(item.entry.is_rotated      ? ChainStem(item.place)
                           : item.occupant != nullptr ? RotationStem(item.place)
                                                      : item.place);
    const auto is_relative = [&](const std::string& place, const storage::FileStatus& status) {
      return place != item.place && FolderPart(place) == FolderPart(item.place) &&
             status.modified_ms >= item.entry.modified_ms - kTimeRoundingMs;
    };
    if (LooksBeside(item)) {
      const auto& files = UnlistedBeside(item.place).by_place;
      for (auto at = files.lower_bound(stem); at != files.end() && at->first.starts_with(stem);
           ++at) {
        if (is_relative(at->first, at->second)) Consider(at->first, at->second);
      }
    }
    std::vector<Candidate*> relatives;
    for (auto at = by_place_.lower_bound(stem);
         at != by_place_.end() && at->first.starts_with(stem); ++at) {
      if (IsUnmatched(*at->second) && is_relative(at->first, at->second->file->status()))
        relatives.push_back(at->second);
    }
    std::ranges::stable_sort(relatives, {}, [&](const Candidate* relative) {
      return std::pair(IsBackupName(relative->file->place(), item.place),
                       relative->file->status().modified_ms);
    });
    return relatives;
  }

  void FindNewlyNamed() {
    std::unordered_set<const Candidate*> occupants;
    for (const Displaced& item : displaced_) occupants.insert(item.occupant);
    for (Candidate& candidate : result_.candidates) {
      if (candidate.is_listed && IsUnmatched(candidate) && !occupants.contains(&candidate))
        newly_named_.push_back(&candidate);
    }
  }

  void FindRotated(Displaced& item) {
    const FileEntry& entry = item.entry;
    if (!MayRotate(item) || claimed_.contains(entry.serial)) return;
    std::vector<Candidate*> suspects;
    if (entry.id != 0) {
      if (!by_id_.contains(entry.id)) {
        const Unlisted& beside = UnlistedBeside(item.place);
        if (const auto found = beside.by_id.find(entry.id); found != beside.by_id.end())
          Consider(found->second, beside.by_place.at(found->second));
      }
      if (const auto found = by_id_.find(entry.id);
          found != by_id_.end() && found->second != item.occupant)
        suspects.push_back(found->second);
    }
    if (entry.HasRows()) std::ranges::copy(Relatives(item), std::back_inserter(suspects));
    // On another disk no inode leads to the rotated file, and its name may be any new one.
    if (entry.HasRows() && item.occupant != nullptr && item.place != entry.place)
      std::ranges::copy(newly_named_, std::back_inserter(suspects));
    for (Candidate* suspect : suspects) {
      if (!IsUnmatched(*suspect)) continue;
      Reading(*suspect, [&] { TryPair(*suspect, entry); });
      if (!suspect->recorded) continue;
      item.rotated = suspect;
      suspect->is_rotated = !suspect->is_listed || item.occupant != nullptr ||
                            suspect->file->place().starts_with(RotationStem(item.place));
      return;
    }
  }

  bool MayRotate(const Displaced& item) const {
    return item.entry.kind == ContentKind::kText ||
           (item.entry.IsVersion1() && listing_.format && format::IsText(*listing_.format));
  }

  // A log that was rotated twice between two runs has left a file that no run has seen.
  void MarkUnseenRotations(const Displaced& item) {
    if (!MayRotate(item) || (item.occupant == nullptr && item.rotated == nullptr)) return;
    const SourceFile* rotated = item.rotated != nullptr ? item.rotated->file.get() : nullptr;
    if (item.entry.IsVersion1() && rotated == nullptr) return;
    const std::int64_t seen_ms =
        item.entry.IsVersion1() ? rotated->status().modified_ms : item.entry.modified_ms;
    for (Candidate* relative : Relatives(item)) {
      SourceFile& file = *relative->file;
      const bool is_alike = IsNumberedName(file.place(), item.place) ||
                            (rotated != nullptr && !IsBackupName(rotated->place(), item.place) &&
                             !HaveSameShape(rotated->place(), item.place) &&
                             HaveSameShape(file.place(), rotated->place())) ||
                            (item.entry.is_rotated && HaveSameShape(file.place(), item.place));
      if (is_alike && file.status().modified_ms > seen_ms)
        Reading(*relative, [&] {
          relative->is_rotated |= relative->is_listed || !IsCopyInProgress(file, item);
        });
    }
  }

  // A file that is being compressed, or a log that is yet to be truncated, is there twice.
  bool IsCopyInProgress(SourceFile& file, const Displaced& item) {
    const std::string plain(WithoutCompression(file.place()));
    if (plain != file.place() && UnlistedBeside(plain).by_place.contains(plain)) return true;
    if (item.occupant == nullptr || item.occupant->failure) return false;
    SourceFile& current = *item.occupant->file;
    const bool is_copy = current.status().size >= file.status().size &&
                         ReadRange(*current.Bytes(), 0, kComparedBytes)
                             .starts_with(ReadRange(*file.Bytes(), 0, kComparedBytes));
    current.Close();
    return is_copy;
  }

  // What comes back after a run has seen it gone is known again, unless it overwrites a file.
  bool MayBe(const FileEntry& entry, const Candidate& candidate) const {
    return (candidate.is_listed || candidate.is_rotated) &&
           !(entry.is_gone && record_.FindPresent(candidate.file->place()));
  }

  void MatchByInode(Candidate& candidate) {
    const auto entry = record_.FindById(IdOf(candidate.file->status()));
    if (!entry || !MayBe(*entry, candidate) || entry->place == candidate.file->place()) return;
    // Without a time of birth, a new file may have the inode of a deleted one.
    if (entry->id % 2 == 0 && !HasSameTime(*entry, *candidate.file)) return;
    auto continued = Continued(*entry, *candidate.file);
    if (continued && !IsInPlace(*entry, candidate)) Pair(candidate, *entry, std::move(*continued));
  }

  void MatchReturned(Candidate& candidate) {
    const std::string& place = candidate.file->place();
    auto entry = record_.FindGone(place);
    if (!entry && WithoutCompression(place) != place)
      entry = record_.FindGone(std::string(WithoutCompression(place)));
    if (!entry || !MayBe(*entry, candidate) || claimed_.contains(entry->serial)) return;
    if (!TryPair(candidate, *entry) && entry->kind == ContentKind::kText)
      candidate.replaced = entry;
  }

  void MatchByContent(Candidate& candidate) {
    SourceFile& file = *candidate.file;
    if (file.status().size == 0 || !(candidate.is_listed || candidate.is_rotated)) return;
    // A file that was overwritten in place is not where another was renamed to.
    const auto before = record_.FindPresent(file.place());
    if (!options_.appends && before && before->id == IdOf(file.status())) return;
    std::vector<FileEntry> entries;
    if (record_.HasFileOfSize(file.status().size))
      entries = record_.FindByContent(file.status().size, file.Head());
    if (const auto kind = record_.summary().migrated_kind) {
      const auto [size, head] = Version1ContentKey(*kind, file);
      std::ranges::move(record_.FindByContent(size, head), std::back_inserter(entries));
    }
    std::ranges::stable_sort(entries, {},
                             [&](const FileEntry& entry) { return !HasSameTime(entry, file); });
    const std::string_view name =
        std::string_view(file.place()).substr(FolderPart(file.place()).size() - 1);
    for (const FileEntry& entry : entries) {
      // An entry of an earlier release does not say whether its file went long ago.
      const bool is_current = entry.IsVersion1()
                                  ? is_migrating_ && (options_.appends || Relative(entry.place))
                                  : !entry.is_gone && IsCurrent(entry.source);
      if (!MayBe(entry, candidate) || !(is_current || HasSameTime(entry, file)) ||
          !HasPartitionsOf(entry.place, Relative(file.place()).value_or("")))
        continue;
      auto continued = Continued(entry, file);
      if (!continued || IsInPlace(entry, candidate)) continue;
      candidate.only_bytes_agree = !HasSameTime(entry, file) && !entry.place.ends_with(name);
      return Pair(candidate, entry, std::move(*continued));
    }
  }

  void Conclude(const Displaced& item) {
    const FileEntry& entry = item.entry;
    const bool is_found = claimed_.contains(entry.serial);
    const bool is_elsewhere = elsewhere_.contains(entry.serial);
    if (!is_found && !is_elsewhere) result_.vanished.push_back(entry);
    Candidate* occupant = item.occupant;
    if (occupant == nullptr || occupant->recorded || occupant->is_rotated || !entry.HasRows())
      return;
    // An editor's backup is no sign that the file itself is new.
    const bool is_backup = item.rotated != nullptr && !item.rotated->is_listed &&
                           IsBackupName(item.rotated->file->place(), item.place);
    if ((is_found && !is_backup) || (is_elsewhere && entry.kind != ContentKind::kText)) return;
    occupant->replaced = entry;
    // As for a file that a run has seen gone, there is nothing to say unless rows are shared.
    occupant->replaced->is_gone = is_found || is_elsewhere;
  }

  static constexpr std::int64_t kComparedBytes = 64 << 10;

  const Context& context_;
  const MatchOptions& options_;
  const FileListing& listing_;
  FileRecord& record_;
  bool is_migrating_;
  std::string spelled_root_;
  FileMatches result_;

  std::unordered_set<std::string> listed_;  // By place.
  std::map<std::string, Candidate*> by_place_;
  std::unordered_map<std::uint64_t, Candidate*> by_id_;
  std::vector<Displaced> displaced_;
  std::vector<Candidate*> newly_named_;  // Unmatched files under names that no entry had.
  // Serials: of the entries that a file continues, and of those that may be of an unrelated folder.
  std::unordered_set<std::uint64_t> claimed_;
  std::unordered_set<std::uint64_t> elsewhere_;
  int kept_texts_ = 0;

  std::unordered_map<std::string, std::string> canonical_folders_;
  std::unordered_map<std::string, bool> existing_folders_;
  std::unordered_map<std::string, bool> left_folders_;
  std::unordered_map<std::string, Unlisted> unlisted_;
};

}  // namespace

std::string CanonicalRoot(const FileListing& listing) {
  return CanonicalFolder(listing.is_one_file ? FolderPart(listing.root) : listing.root);
}

FileMatches MatchFiles(const Context& context, const MatchOptions& options,
                       const FileListing& listing, FileRecord& record, bool is_migrating) {
  return Matcher(context, options, listing, record, is_migrating).Run();
}

}  // namespace lakekey::table
