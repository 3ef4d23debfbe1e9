#include "table/row_places.h"

#include <arrow/util/key_value_metadata.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <limits>
#include <mutex>
#include <tuple>

#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"
#include "format/parquet/reader.h"

namespace lakekey::table {
namespace {

// Consecutive rows of a file that have one place.
struct PlacedRows {
  std::int64_t modified_ms = 0;
  std::string path;
  std::int64_t rows = 0;
};

bool ListsPlaces(const DataFile& file) {
  return Contains(std::string_view(file.path).substr(file.path.rfind('/') + 1), kPlacesMark);
}

// lakekey numbers the files of a commit, so the UUID that follows need not be kept.
PlacedRows PlaceOf(const DataFile& file, std::int64_t rows) {
  constexpr std::string_view kNumbered = "part-00000-000000-";
  const std::size_t start = file.path.rfind('/') + 1;
  const auto fits = [](char c, char model) { return model == '0' ? IsDigit(c) : c == model; };
  const bool is_numbered = std::ranges::equal(
      std::string_view(file.path).substr(start, kNumbered.size()), kNumbered, fits);
  return {file.modified_ms, is_numbered ? file.path.substr(0, start + kNumbered.size()) : file.path,
          rows};
}

// A line for each: the time since the one before, the rows, and the path unless it is the same.
std::string FormatPlaces(std::span<const PlacedRows> places) {
  std::string text;
  PlacedRows before;
  for (const PlacedRows& place : places) {
    if (place.rows == 0) continue;
    const auto since = static_cast<std::int64_t>(static_cast<std::uint64_t>(place.modified_ms) -
                                                 static_cast<std::uint64_t>(before.modified_ms));
    text += Str("{} {} {}\n", since, place.rows,
                place.path == before.path ? "" : ReplaceAll(place.path, "\n", "%0A"));
    before = place;
  }
  return text;
}

std::vector<PlacedRows> ReadPlaces(const std::string& table, const DataFile& file,
                                   std::int64_t rows) {
  if (!ListsPlaces(file)) return {PlaceOf(file, rows)};
  const std::string path = file.Locate(table);
  const auto metadata = format::ParquetReader(path).footer()->key_value_metadata();
  if (!metadata || !metadata->Contains(kPlacesKey)) return {PlaceOf(file, rows)};
  const std::string text = *metadata->Get(kPlacesKey);
  std::string_view rest = text;
  const auto next = [&](char separator) {
    const std::string_view word = rest.substr(0, rest.find(separator));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    return word;
  };
  std::vector<PlacedRows> places;
  for (PlacedRows place; !rest.empty(); rows -= place.rows) {
    const auto since = ParseInteger(next(' '));
    place.rows = ParseInteger(next(' ')).value_or(0);
    if (!since || place.rows <= 0 || place.rows > rows) break;
    place.modified_ms = static_cast<std::int64_t>(static_cast<std::uint64_t>(place.modified_ms) +
                                                  static_cast<std::uint64_t>(*since));
    if (const std::string_view name = next('\n'); !name.empty()) place.path = name;
    places.push_back(place);
  }
  if (rows != 0 || !rest.empty()) ThrowDamaged(path, Str("{} does not fit its rows", kPlacesKey));
  return places;
}

std::vector<PlacedRows> ReadLivePlaces(const std::string& table, const DataFile& file,
                                       const RowBitmap& dropped) {
  const std::int64_t rows = file.CountRows(table);
  RowBitmap deleted = file.ReadDeletedRows(table, rows);
  deleted.AddAll(dropped);
  std::vector<PlacedRows> places = ReadPlaces(table, file, rows);
  std::int64_t first = 0;
  for (PlacedRows& place : places) {
    const std::int64_t end = first + place.rows;
    place.rows -= std::ssize(deleted.Between(std::exchange(first, end), end));
  }
  return places;
}

class PlacedOrder final : public types::InputOrder {
 public:
  PlacedOrder(std::string table, std::span<const FilePtr> files,
              std::span<const types::SourceFile> ranges)
      : table_(std::move(table)),
        files_(files.begin(), files.end()),
        file_rows_(Map(ranges, &types::SourceFile::rows)) {}

  RowId Rank(RowId row) const override {
    std::call_once(loaded_, [this] { Load(); });
    const auto run = std::ranges::upper_bound(firsts_, row) - firsts_.begin() - 1;
    return ranks_[run] + (row - firsts_[run]);
  }

  RowId EndOfRun(RowId row) const override {
    std::call_once(loaded_, [this] { Load(); });
    return *std::ranges::upper_bound(firsts_, row);
  }

 private:
  void Load() const {
    std::vector<PlacedRows> places;
    for (std::size_t i = 0; i < files_.size(); ++i)
      std::ranges::move(ReadPlaces(table_, *files_[i], file_rows_[i]), std::back_inserter(places));
    std::vector<std::size_t> order;
    RowId next = 0;
    for (const PlacedRows& place : places) {
      order.push_back(firsts_.size());
      firsts_.push_back(std::exchange(next, next + place.rows));
    }
    firsts_.push_back(next);
    std::ranges::stable_sort(
        order, {}, [&](std::size_t i) { return std::tie(places[i].modified_ms, places[i].path); });
    ranks_.resize(places.size());
    next = 0;
    for (const std::size_t i : order) ranks_[i] = std::exchange(next, next + places[i].rows);
  }

  std::string table_;
  std::vector<FilePtr> files_;
  std::vector<std::int64_t> file_rows_;
  mutable std::once_flag loaded_;
  // For each run of rows with one place, its first row and that row's rank. The size follows.
  mutable std::vector<RowId> firsts_;
  mutable std::vector<RowId> ranks_;
};

}  // namespace

Placer::Placer(SnapshotPtr table)
    : table_(std::move(table)), listed_until_ms_(std::numeric_limits<std::int64_t>::min()) {
  for (const FilePtr& file : table_->files()) {
    positions_.emplace(file->path, positions_.size());
    if (ListsPlaces(*file)) listed_until_ms_ = file->modified_ms;
  }
}

// Iceberg's files are ordered by sequence numbers, which a copy cannot choose.
bool Placer::ChoosesTimes() const { return table_->definition()->format().name != "iceberg"; }

// Whether no other row stands between those of two files.
bool Placer::Adjoin(const DataFile& before, const DataFile& after) const {
  return before.modified_ms > listed_until_ms_ &&
         positions_.at(before.path) + 1 == positions_.at(after.path);
}

// Whether the last one's time alone puts a file of any name where these are.
bool Placer::HasOwnTime(std::span<const FilePtr> neighbours) const {
  if (!ChoosesTimes()) return false;
  const std::vector<FilePtr>& all = table_->files();
  const std::size_t first = positions_.at(neighbours.front()->path);
  const std::size_t end = first + neighbours.size();
  const std::int64_t time_ms = neighbours.back()->modified_ms;
  return neighbours.front()->modified_ms > listed_until_ms_ &&
         (first == 0 || all[first - 1]->modified_ms < time_ms) &&
         (end == all.size() || all[end]->modified_ms > time_ms);
}

Placement Placer::Place(std::span<const FilePtr> files) const {
  const std::string& table = table_->path();
  Placement placement{std::ranges::max(Map(files, &DataFile::modified_ms))};
  const auto parts = [&](const FilePtr& a, const FilePtr& b) { return !Adjoin(*a, *b); };
  if (std::ranges::adjacent_find(files, parts) == files.end() && HasOwnTime(files))
    return placement;

  std::vector<PlacedRows> places;
  for (std::size_t i = 0; i < files.size(); ++i) {
    for (PlacedRows& place : ReadLivePlaces(table, *files[i], {})) {
      if (i > 0 && Adjoin(*files[i - 1], *files[i])) {
        place.rows += places.back().rows;
        places.pop_back();
      }
      places.push_back(std::move(place));
    }
  }
  placement.places = FormatPlaces(places);
  return placement;
}

// Among files of one time the paths decide. Those of copies in one folder rise as they are written.
std::unordered_set<std::int64_t> Placer::SufficientTimes(std::span<const FilePtr> files) const {
  std::unordered_set<std::int64_t> times;
  if (!ChoosesTimes()) return times;
  const bool has_one_folder = table_->definition()->partition_by().empty();
  std::unordered_map<std::int64_t, std::int64_t> counts;
  for (const FilePtr& file : files) ++counts[file->modified_ms];
  for (const auto& [time_ms, count] : counts) {
    const auto all = std::ranges::equal_range(table_->files(), time_ms, {}, &DataFile::modified_ms);
    if (time_ms > listed_until_ms_ && std::ssize(all) == count && (has_one_folder || count == 1))
      times.insert(time_ms);
  }
  return times;
}

Placement PlaceByList(const std::string& table, const DataFile& file, const RowBitmap& dropped) {
  return {file.modified_ms, FormatPlaces(ReadLivePlaces(table, file, dropped))};
}

std::shared_ptr<const types::InputOrder> InputOrderOf(const std::string& table,
                                                      std::span<const FilePtr> files,
                                                      std::span<const types::SourceFile> ranges) {
  if (std::ranges::none_of(files, [](const FilePtr& file) { return ListsPlaces(*file); }))
    return nullptr;
  return std::make_shared<PlacedOrder>(table, files, ranges);
}

}  // namespace lakekey::table
