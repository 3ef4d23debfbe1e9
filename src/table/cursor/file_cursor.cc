#include "table/cursor/file_cursor.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <unordered_set>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/tasks.h"
#include "base/text.h"
#include "format/registry.h"
#include "format/text/plain_text.h"
#include "keys/hash.h"
#include "storage/remote.h"
#include "table/cursor/rotated_names.h"
#include "table/cursor/version1_files.h"

namespace lakekey::table {
namespace {

// While a source is followed, a file this young may be in the middle of a rewrite.
constexpr std::int64_t kRewritingMs = 1000;
// A commit is worth its cost if it spares each later run this much reading. Requests and opening a
// file count as bytes.
constexpr std::int64_t kWorthACommitBytes = 16 << 20;
constexpr std::int64_t kCostOfObjectBytes = 1 << 20;
constexpr std::int64_t kCostOfFileBytes = 8 << 10;

// The first bytes of a file, which may have grown since.
class FilePrefix final : public storage::InputFile {
 public:
  FilePrefix(InputPtr file, std::int64_t size) : file_(std::move(file)), size_(size) {}

  std::int64_t size() const override { return std::min(size_, file_->size()); }
  void ReadAt(std::int64_t offset, std::size_t bytes, char* out) const override {
    file_->ReadAt(offset, bytes, out);
  }

 private:
  InputPtr file_;
  std::int64_t size_;
};

// Where the text ends, without a last line that lacks its break while a writer has the file open.
std::int64_t EndOfWholeLines(SourceFile& file, std::int64_t begin) {
  constexpr std::int64_t kStepBytes = 64 << 10;
  const storage::InputFile& text = *file.Text();
  if (file.is_decoded() || text.size() == 0 || ReadRange(text, text.size() - 1, 1) == "\n" ||
      storage::WritersOf(file.path()) != storage::Writers::kSome)
    return text.size();
  for (std::int64_t end = text.size(); end > begin; end -= kStepBytes) {
    const std::int64_t from = std::max(begin, end - kStepBytes);
    const std::size_t found = ReadRange(text, from, end - from).find_last_of("\r\n");
    if (found != std::string::npos) return from + static_cast<std::int64_t>(found) + 1;
  }
  return begin;
}

// Starts the input after what was read, and after the line break that ends it.
void ResumeAt(const FileEntry& entry, SourceFile& file, format::NamedInput& input) {
  input.rows_from = entry.content.size;
  input.first_line = entry.line;
  if (entry.content.size == 0) return;
  if (const auto line = file.FindLengthenedLine(entry)) {
    input.rows_from = *line;
    return;
  }
  const std::string seam = ReadRange(*file.Text(), entry.content.size - 1, 3);
  const std::size_t found = format::FindLineBreak(seam);
  if (found > 1 || found == seam.size()) return;
  input.rows_from += static_cast<std::int64_t>(format::SkipLineBreak(seam, found)) - 1;
  input.first_line += static_cast<std::int64_t>(found);
}

// Objects are fetched at once, and each once: the reader finds the bytes that the hash has read.
void PrefetchUnread(std::span<PendingFile> files) {
  std::int64_t left = storage::ReadAheadBytes();
  for (PendingFile& pending : files) {
    if (left <= 0 || pending.file->status().inode != 0) return;
    const std::int64_t from = pending.entry.content.size;
    const std::int64_t size = pending.file->status().size - from;
    pending.file->Bytes()->Prefetch(std::array{storage::ByteRange{from, std::min(size, left)}});
    left -= std::max<std::int64_t>(size, 0);
  }
}

}  // namespace

FileCursor::FileCursor(const Context& context, FileRules rules, const FileStore& store)
    : context_(context), rules_(std::move(rules)), record_(store) {}

void FileCursor::Migrate(std::vector<FileEntry> entries) {
  for (FileEntry& entry : entries) {
    if (record_.FindPresent(entry.place)) continue;
    record_.Put(entry);
    migrated_places_.push_back(std::move(entry.place));
  }
}

// An earlier release recorded no source, so the folders that it may have moved from are those in
// which most paths end as listed ones do.
void FileCursor::GuessFormerFolders(const FileListing& listing) {
  constexpr std::size_t kMaxGuesses = 4;
  std::unordered_set<std::string_view> relative;
  for (const std::string_view path : listing.paths) {
    const std::size_t begin =
        listing.is_one_file ? path.rfind('/') + 1 : storage::JoinPath(listing.root, "").size();
    relative.insert(path.substr(begin));
  }
  std::map<std::string, std::int64_t> counts;
  for (const std::string_view place : migrated_places_) {
    for (std::size_t slash = place.find('/'); slash != std::string_view::npos;
         slash = place.find('/', slash + 1)) {
      if (relative.contains(place.substr(slash + 1)))
        ++counts[std::string(place.substr(0, slash + 1))];
    }
  }
  // If no name agrees, the folder that holds them all is the best guess.
  if (counts.empty()) {
    const auto [first, last] = std::ranges::minmax(migrated_places_);
    counts[std::string(FolderPart({first.begin(), std::ranges::mismatch(first, last).in1}))] = 0;
  }
  std::vector<std::pair<std::int64_t, std::string>> ranked;
  ranked.reserve(counts.size());
  for (const auto& [root, count] : counts) ranked.emplace_back(count, root);
  std::ranges::sort(ranked);
  for (const auto& [count, root] : std::span(ranked).last(std::min(ranked.size(), kMaxGuesses)))
    record_.NoteSource({.id = keys::HashBytes(root),
                        .root = root,
                        .was_read_again = rules_.appends || ranked.size() == 1});
}

void FileCursor::WarnOnce(const Message& message) {
  if (!warned_.insert(message.text()).second) return;
  rules_.warn ? rules_.warn(message) : context_.Warn(message);
}

bool FileCursor::MayBeUnfinished(const SourceFile& file) const {
  return rules_.follows && file.status().inode != 0 &&
         std::abs(NowMs() - file.status().modified_ms) < kRewritingMs;
}

// Between the two steps of copytruncate, the log's copy looks like a new file beside it.
bool FileCursor::IsBeingRotated(SourceFile& file) const {
  if (!file.is_text() || !MayBeUnfinished(file)) return false;
  const std::string log = WithoutNumber(file.place());
  const auto entry = log != file.place() ? record_.FindPresent(log) : std::nullopt;
  return entry && entry->HasRows() && file.StartsLike(*entry);
}

FileCursor::Decision FileCursor::DecideOnEdit(const SourceFile& file, const std::string& problem) {
  if (rules_.allow_overwrites == true) return Decision::kRead;
  if (MayBeUnfinished(file)) {
    WarnOnce(Str("{} is being rewritten, and is left until it is complete", file.path()));
    return Decision::kWait;
  }
  if (!rules_.allow_overwrites) {
    throw Error(ErrorKind::kConflict,
                Str("{} has changed since it was read, {}", file.path(), problem),
                rules_.overwrite_hint);
  }
  WarnOnce(Str("{} has changed since it was read, and is not read again", file.path()));
  return Decision::kSkip;
}

FileCursor::Decision FileCursor::DecideOnReplaced(Candidate& candidate) {
  SourceFile& file = *candidate.file;
  const FileEntry& old = *candidate.replaced;
  // A file that was truncated may yet get its old content back.
  if (file.status().size == 0) return Decision::kWait;
  if (!rules_.appends) return Decision::kRead;
  if (!file.is_text() || old.kind != ContentKind::kText)
    return DecideOnEdit(file, "and there is no telling which of its rows are new");
  const SourceFile::Overlap overlap =
      file.FindOverlap(old, storage::WritersOf(file.path()) != storage::Writers::kSome);
  if (overlap == SourceFile::Overlap::kNoRecords) return Decision::kWait;
  if (overlap == SourceFile::Overlap::kSome || (!old.is_gone && rules_.allow_overwrites))
    return DecideOnEdit(file, "and still holds rows that were taken from it");
  if (!old.is_gone) {
    WarnOnce(Str("{} was replaced by a file with other rows, which is read from its start",
                 file.path()));
  }
  return Decision::kRead;
}

FileCursor::Decision FileCursor::Decide(Candidate& candidate) {
  SourceFile& file = *candidate.file;
  if (candidate.original && rules_.appends && rules_.copies_are_new != true) {
    if (!rules_.copies_are_new) {
      throw Error(ErrorKind::kConflict,
                  Str("{} is a copy of {}, which was read and is still there", file.path(),
                      candidate.original->place),
                  rules_.copy_hint);
    }
    candidate.recorded = candidate.original;
    candidate.entry = candidate.original->IsVersion1()
                          ? UpgradeEntry(*candidate.original, file).value()
                          : *candidate.original;
    candidate.entry.is_finished &=
        !file.is_text() || file.Text()->size() == candidate.entry.content.size;
    file.Describe(candidate.entry);
    --missing_.count;
  }
  if (!candidate.recorded && IsBeingRotated(file)) return Decision::kWait;
  if (!candidate.recorded)
    return candidate.replaced ? DecideOnReplaced(candidate) : Decision::kRead;
  FileEntry& entry = candidate.entry;
  if (entry.is_finished || !rules_.appends || !file.FindLengthenedLine(entry))
    return Decision::kRead;
  const Decision decision =
      entry.HasRows() ? DecideOnEdit(file, Str("and its line {} has become longer", entry.line))
                      : Decision::kRead;
  if (decision == Decision::kRead) {
    entry = {{.serial = entry.serial, .is_rotated = entry.is_rotated}};
    file.Describe(entry);
  }
  return decision;
}

void FileCursor::Skip(Candidate& candidate) {
  has_advanced_ = true;
  SourceFile& file = *candidate.file;
  file.CoverLines(candidate.entry, file.is_text() ? file.Text()->size() : 0);
  file.NoteRecords(candidate.entry, nullptr);
  candidate.entry.is_finished = true;
}

std::vector<PendingFile> FileCursor::Plan(FileListing& listing) {
  if (!listing.objects.empty()) storage::KeepFetchedBytesFor(context_);
  // Just after a rotation, a folder may hold nothing but names such as app.jsonl.1.
  if (const auto known = record_.summary().format;
      !listing.format && !listing.is_one_file && known && format::IsText(*known) &&
      std::ranges::all_of(listing.paths, HasNumberAtEnd)) {
    listing.paths.clear();
    listing.format = known;
  }
  if (listing.format) record_.NoteFormat(*listing.format);
  const bool is_migrating = !migrated_places_.empty();
  if (is_migrating) GuessFormerFolders(listing);
  FileMatches matches = MatchFiles(context_, rules_, listing, record_, is_migrating);
  migrated_places_ = {};
  missing_ = {
      record_.summary().files_with_rows - matches.listed_with_rows,
      matches.vanished.empty() ? record_.summary().last_gone : matches.vanished.front().place};

  // Every refusal comes before the first change to the record.
  std::vector<Candidate*> settled;
  std::vector<PendingFile> pending;
  std::unordered_set<std::uint64_t> awaited;
  std::vector<const Candidate*> by_bytes;
  for (Candidate& candidate : matches.candidates) {
    if (!candidate.is_listed && !candidate.is_rotated && !candidate.recorded) continue;
    Decision decision = Decision::kWait;
    try {
      if (!candidate.recorded) candidate.file->Describe(candidate.entry);
      if (!candidate.failure) decision = Decide(candidate);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBadInput && error.kind() != ErrorKind::kNotFound) throw;
      candidate.failure = std::current_exception();
    }
    if (decision == Decision::kSkip) Skip(candidate);
    candidate.entry.is_finished || candidate.replaced ? candidate.file->Close()
                                                      : candidate.file->CloseBytes();
    if (candidate.failure) pending.push_back({candidate.file, candidate.entry, candidate.failure});
    if (decision == Decision::kWait && candidate.replaced)
      awaited.insert(candidate.replaced->serial);
    if (decision != Decision::kWait) settled.push_back(&candidate);
    if (candidate.only_bytes_agree) by_bytes.push_back(&candidate);
  }
  if (!by_bytes.empty()) {
    WarnOnce(Str(
        "{} has the bytes of {}, which is gone, so it is taken to be that file and is not read "
        "again{}",
        by_bytes.front()->file->path(), by_bytes.front()->recorded->place,
        by_bytes.size() > 1 ? Str("; likewise {}", Counted(std::ssize(by_bytes) - 1, "other file"))
                            : ""));
  }

  // Names can be exchanged, so all the old ones go before the first new one is recorded.
  std::erase_if(matches.vanished,
                [&](const FileEntry& entry) { return awaited.contains(entry.serial); });
  source_id_ = matches.source.id;
  record_.NoteSource(std::move(matches.source));
  for (const FileEntry& entry : matches.vanished) {
    record_.Erase(entry);
    record_.PutGone(entry);
    has_moves_ = true;
  }
  for (const Candidate* candidate : settled) {
    if (candidate->recorded) record_.Erase(*candidate->recorded);
  }
  for (Candidate* candidate : settled) Keep(*candidate);
  for (Candidate* candidate : settled) {
    if (!candidate->entry.is_finished)
      pending.push_back({candidate->file, std::move(candidate->entry)});
  }
  std::ranges::stable_sort(pending, {}, [](const PendingFile& item) {
    return item.entry.is_rotated ? item.file->status().modified_ms : INT64_MAX;
  });
  return pending;
}

// Records what was learned of a file. An ordinary new one is recorded only once it is read.
void FileCursor::Keep(Candidate& candidate) {
  FileEntry& entry = candidate.entry;
  const SourceFile& file = *candidate.file;
  const auto& recorded = candidate.recorded;
  entry.source = source_id_;
  entry.is_rotated |= candidate.is_rotated;
  if (!recorded && !candidate.replaced && !candidate.is_rotated) return;
  record_.Put(entry);
  has_moves_ |=
      !recorded || recorded->place != entry.place || recorded->is_gone || recorded->IsVersion1();
  if (!entry.is_finished ||
      (recorded && recorded->place == entry.place && recorded->stamp == entry.stamp))
    return;
  const bool was_read = !recorded || recorded->stamp != entry.stamp;
  repeated_cost_bytes_ +=
      (was_read ? file.status().size : 0) + (file.status().inode == 0 ? kCostOfObjectBytes
                                             : was_read               ? kCostOfFileBytes
                                                                      : 0);
}

MissingFiles FileCursor::Missing() const { return missing_.count > 0 ? missing_ : MissingFiles(); }

void FileCursor::Advance(PendingFile& pending, const FileEntry& before) {
  pending.file->Describe(pending.entry);
  pending.entry.source = source_id_;
  if (before.serial != 0 && pending.entry == before) return;
  if (before.serial != 0) record_.Erase(before);
  has_moves_ |= before.serial == 0;
  record_.Put(pending.entry);
  has_advanced_ |= pending.entry.content != before.content || pending.entry.row != before.row;
}

std::vector<format::NamedInput> FileCursor::TakeAll(std::span<PendingFile> files,
                                                    format::Spool& spool) {
  for (const PendingFile& pending : files) {
    if (pending.failure) std::rethrow_exception(pending.failure);
  }
  PrefetchUnread(files);
  const std::vector<FileEntry> before = Map(files, &PendingFile::entry);
  std::vector<format::NamedInput> inputs(files.size());
  ParallelFor(context_, files.size(), [&](std::size_t i, std::size_t /*worker*/) {
    SourceFile& file = *files[i].file;
    FileEntry& entry = files[i].entry;
    if (!file.Refresh(entry, rules_.comparison)) format::ThrowChanged(file.path());
    const InputPtr content = file.is_text() ? file.Text(&spool) : file.Bytes();
    const std::int64_t end =
        file.is_text() ? EndOfWholeLines(file, entry.content.size) : content->size();
    entry.is_finished = end == content->size();
    if (end > entry.content.size || (end == 0 && entry.is_finished)) {
      inputs[i].name = file.path();
      if (file.is_text()) ResumeAt(entry, file, inputs[i]);
      if (content->is_remote() || file.is_decoded()) {
        inputs[i].open = [held = content] { return held; };
      } else {
        inputs[i].open = [path = file.path(), end]() -> InputPtr {
          return std::make_shared<FilePrefix>(storage::For(path).Open(path), end);
        };
      }
      file.CoverLines(entry, end);
      rules_.appends ? file.NoteRecords(entry, nullptr) : file.NoteAnyRecord(entry);
    }
    file.Describe(entry);
    file.CloseBytes();
  });
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (!files[i].entry.is_finished)
      WarnOnce(Str("the last line of {} is left until it is complete", files[i].file->path()));
    Advance(files[i], before[i]);
  }
  std::erase_if(inputs, [](const format::NamedInput& input) { return !input.open; });
  return inputs;
}

void FileCursor::RequireUnchanged(std::span<PendingFile> files) const {
  for (PendingFile& pending : files) {
    SourceFile& file = *pending.file;
    // Decoded text was read from a copy.
    if (file.is_decoded()) continue;
    if (!file.Refresh(pending.entry, rules_.comparison)) format::ThrowChanged(file.path());
    file.Close();
  }
}

bool FileCursor::should_commit() const {
  return has_advanced_ || repeated_cost_bytes_ >= kWorthACommitBytes;
}

void FileCursor::ForgetChanges() {
  record_.ForgetChanges();
  has_advanced_ = has_moves_ = false;
  repeated_cost_bytes_ = 0;
}

}  // namespace lakekey::table
