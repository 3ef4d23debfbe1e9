#pragma once

// How one bad record (a poison message) is kept from stopping a feed. While a RejectCollector runs
// a step, a read that meets a bad value notes the row and gives NULL. The step's result is then
// thrown away, and the step runs again without those rows. A clean batch runs once.

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "lakekey/error.h"
#include "types/rejected_record.h"
#include "types/row_source.h"

namespace lakekey::types {

/// A text cannot be opened because of one of its records.
class MalformedRecordError : public Error {
 public:
  explicit MalformedRecordError(const Error& error) : Error(error) {}
};

/// Adds `--quarantine` to the hint of an error that a single record has caused.
void SuggestQuarantine(Error& error);

/// Calls attempt(first, count) on runs of `count` rows that are known to fail together, in order,
/// and bisects down to each single row that throws an error for which `is_bad_row` holds.
void IsolateBadRows(std::int64_t count,
                    const std::function<void(std::int64_t first, std::int64_t count)>& attempt,
                    const std::function<bool(const Error&)>& is_bad_row,
                    const std::function<void(std::int64_t position, const Error&)>& on_bad_row);

/// What is left out of a source, and of all sources that show its rows under the same numbers.
/// Reads may reject rows from any thread. The other changes must not overlap a read.
class Rejects {
 public:
  enum class Mode : std::uint8_t {
    kStrict,      ///< A new bad value is an error.
    kCollect,     ///< A new bad value rejects its row.
    kUnfiltered,  ///< As kStrict, and the rejected rows are read like any other.
  };

  /// Sets the mode for its own lifetime.
  class Scope {
   public:
    Scope(Rejects& rejects, Mode mode);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Rejects& rejects_;
    Mode before_;
    bool had_failed_;
  };

  struct Cause {
    std::string reason;
    std::string problem;
  };

  /// `origin` must outlive it.
  explicit Rejects(const RowSource& origin) : origin_(origin) {}

  /// The source that read the rows, before any column was converted or computed.
  const RowSource& origin() const { return origin_; }
  bool is_collecting() const { return mode_ == Mode::kCollect; }
  /// The records that could not be parsed, and so never became rows.
  std::vector<RejectedRecord>& malformed() { return malformed_; }
  /// Every rejected row, with the first thing that was found wrong with it.
  const std::map<RowId, Cause>& rows() const { return rows_; }
  std::int64_t count() const { return std::ssize(malformed_) + std::ssize(rows_); }
  /// Whether rows have been rejected that the running step still sees.
  bool has_new_rows() const { return std::ssize(rows_) > excluded_count_; }

  /// Returns whether the row is now rejected. If not, the caller throws its error.
  bool Reject(RowId row, std::string problem, std::string reason = kMalformed);
  /// Whether a failed read should look for its bad rows. If not, the caller throws its error.
  bool MayReject();
  /// In these rows a value that does not fit becomes NULL, since nothing needs it. Lasts until the
  /// step runs again.
  void IgnoreValuesOf(RowSet rows) { ignored_ = std::move(rows); }

  /// The rows that earlier attempts rejected, which are not live. Null if there are none.
  const RowSet* excluded() const {
    return excluded_count_ > 0 && mode_ != Mode::kUnfiltered ? &excluded_ : nullptr;
  }
  /// Changes whenever excluded() does.
  std::int64_t generation() const { return excluded() != nullptr ? excluded_count_ : 0; }
  RowSet WithoutExcluded(RowSet rows) const;

  using RowAt = std::function<RowId(std::int64_t position)>;
  /// convert(values), which gives `type`, with NULL for each value whose row is rejected for a
  /// ConversionError. `column` may be empty.
  ArrayPtr Convert(const ArrayPtr& values, const TypePtr& type, std::string_view column,
                   const RowAt& row_at, const std::function<ArrayPtr(const ArrayPtr&)>& convert);
  /// The same for types::Convert.
  ArrayPtr Convert(const ArrayPtr& values, const TypePtr& type, std::string_view column,
                   const RowAt& row_at);

 private:
  friend class RejectCollector;

  const RowSource& origin_;
  Mode mode_ = Mode::kStrict;
  std::vector<RejectedRecord> malformed_;
  std::mutex mutex_;
  std::map<RowId, Cause> rows_;
  RowSet excluded_;
  std::int64_t excluded_count_ = 0;
  RowSet ignored_;
  std::atomic<bool> has_failed_ = false;  // A bad row was met, and was not rejected.
};

/// Runs the steps that read some sources, until they meet no more bad rows.
class RejectCollector {
 public:
  /// Without a quarantine a bad row stays an error, whose hint then names `--quarantine`.
  explicit RejectCollector(bool has_quarantine) : has_quarantine_(has_quarantine) {}

  bool has_quarantine() const { return has_quarantine_; }
  /// May be called by a running step. A source that is watched already is ignored.
  void Watch(std::shared_ptr<const RowSource> source);
  const std::vector<std::shared_ptr<const RowSource>>& sources() const { return sources_; }
  /// Whether the running step will run again, so that it may as well return.
  bool has_new_rows() const;

  /// Names `--quarantine` in the hint of an error that it would have prevented.
  void ExplainFailure(Error& error) const;
  /// Repeats `step` for as long as it rejects rows. `step` must publish nothing. An error of an
  /// attempt that has rejected rows is ignored, since their NULLs may have caused it.
  void Run(const std::function<void()>& step);

 private:
  void SetMode(Rejects::Mode mode);
  bool ExcludeNewRows();

  bool has_quarantine_;
  Rejects::Mode mode_ = Rejects::Mode::kStrict;
  std::vector<std::shared_ptr<const RowSource>> sources_;
};

}  // namespace lakekey::types
