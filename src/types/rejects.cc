#include "types/rejects.h"

#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>

#include <algorithm>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "types/batch.h"
#include "types/convert.h"

namespace lakekey::types {

void SuggestQuarantine(Error& error) {
  if (error.advice().Find("--quarantine") != nullptr) return;
  error = Error(error.kind(), error.message(),
                Msg("{}{}divert such records with `--quarantine`", error.advice(),
                    error.hint().empty() ? "" : "; or "));
}

void IsolateBadRows(std::int64_t count,
                    const std::function<void(std::int64_t, std::int64_t)>& attempt,
                    const std::function<bool(const Error&)>& is_bad_row,
                    const std::function<void(std::int64_t, const Error&)>& on_bad_row) {
  // Adaptive group testing: a run doubles while it passes, and halves once it holds a bad row.
  std::int64_t run = std::max<std::int64_t>(count / 2, 1);
  std::int64_t failing_end = count;  // A bad row lies before it, or else it has been passed.
  std::int64_t last_bad = -1;
  for (std::int64_t first = 0; first < count;) {
    run = std::min(run, count - first);
    try {
      attempt(first, run);
      first += run;
      run = first < failing_end ? std::max<std::int64_t>((failing_end - first) / 2, 1) : run * 2;
    } catch (const Error& error) {
      if (!is_bad_row(error)) throw;
      failing_end = first + run;
      if (run > 1) {
        run /= 2;
        continue;
      }
      on_bad_row(first, error);
      // The next bad row is expected about as far on as this one was.
      run = first - std::exchange(last_bad, first);
      ++first;
    }
  }
}

Rejects::Scope::Scope(Rejects& rejects, Mode mode)
    : rejects_(rejects),
      before_(std::exchange(rejects.mode_, mode)),
      had_failed_(rejects.has_failed_) {}

Rejects::Scope::~Scope() {
  rejects_.mode_ = before_;
  rejects_.has_failed_ = had_failed_;
}

bool Rejects::Reject(RowId row, std::string problem, std::string reason) {
  if (excluded() != nullptr && excluded_.Contains(row)) return true;
  if (!is_collecting()) {
    has_failed_ = true;
    return false;
  }
  const std::scoped_lock lock(mutex_);
  rows_.emplace(row, Cause{std::move(reason), std::move(problem)});
  return true;
}

bool Rejects::MayReject() {
  if (is_collecting() || excluded() != nullptr || ignored_.size() > 0) return true;
  has_failed_ = true;
  return false;
}

RowSet Rejects::WithoutExcluded(RowSet rows) const {
  if (excluded() != nullptr) rows.RemoveAll(excluded_);
  return rows;
}

ArrayPtr Rejects::Convert(const ArrayPtr& values, const TypePtr& type, std::string_view column,
                          const RowAt& row_at,
                          const std::function<ArrayPtr(const ArrayPtr&)>& convert) {
  try {
    return convert(values);
  } catch (const ConversionError&) {
    if (values->length() == 0 || !MayReject()) throw;
  }
  const ArrayPtr plain = Decode(values);
  const ArrayPtr null = Ok(arrow::MakeArrayOfNull(type, 1));
  std::vector<ArrayPtr> pieces;
  IsolateBadRows(
      plain->length(),
      [&](std::int64_t first, std::int64_t count) {
        pieces.push_back(convert(plain->Slice(first, count)));
      },
      [](const Error& error) { return dynamic_cast<const ConversionError*>(&error) != nullptr; },
      [&](std::int64_t position, const Error& error) {
        const RowId row = row_at(position);
        const bool is_ignored =
            mode_ != Mode::kUnfiltered && ignored_.size() > 0 && ignored_.Contains(row);
        if (!is_ignored &&
            !Reject(row, column.empty() ? error.what()
                                        : Str("column \"{}\": {}", column, error.what()))) {
          throw ConversionError(position, error.message(), error.advice());
        }
        pieces.push_back(null);
      });
  return Ok(arrow::Concatenate(pieces));
}

ArrayPtr Rejects::Convert(const ArrayPtr& values, const TypePtr& type, std::string_view column,
                          const RowAt& row_at) {
  return Convert(values, type, column, row_at,
                 [&](const ArrayPtr& some) { return types::Convert(some, type); });
}

void RejectCollector::Watch(std::shared_ptr<const RowSource> source) {
  const auto is_same = [&](const auto& other) { return &other->rejects() == &source->rejects(); };
  if (std::ranges::any_of(sources_, is_same)) return;
  source->rejects().mode_ = mode_;
  sources_.push_back(std::move(source));
}

bool RejectCollector::has_new_rows() const {
  return std::ranges::any_of(sources_,
                             [](const auto& source) { return source->rejects().has_new_rows(); });
}

void RejectCollector::SetMode(Rejects::Mode mode) {
  mode_ = mode;
  for (const auto& source : sources_) source->rejects().mode_ = mode;
}

bool RejectCollector::ExcludeNewRows() {
  if (!has_new_rows()) return false;
  for (const auto& source : sources_) {
    Rejects& rejects = source->rejects();
    rejects.ignored_ = {};
    if (!rejects.has_new_rows()) continue;
    rejects.excluded_ = RowSet(source->size());
    for (const auto& [row, cause] : rejects.rows_) rejects.excluded_.AddUnsynchronized(row);
    rejects.excluded_count_ = std::ssize(rejects.rows_);
  }
  return true;
}

void RejectCollector::ExplainFailure(Error& error) const {
  const auto has_failed = [](const auto& source) { return source->rejects().has_failed_.load(); };
  const bool is_malformed = dynamic_cast<const MalformedRecordError*>(&error) != nullptr;
  if (!has_quarantine_ && (is_malformed || std::ranges::any_of(sources_, has_failed)))
    SuggestQuarantine(error);
}

void RejectCollector::Run(const std::function<void()>& step) {
  for (const auto& source : sources_) source->rejects().ignored_ = {};
  do {
    SetMode(has_quarantine_ ? Rejects::Mode::kCollect : Rejects::Mode::kStrict);
    try {
      step();
    } catch (Error& error) {
      if (error.kind() == ErrorKind::kCancelled || !has_new_rows()) {
        SetMode(Rejects::Mode::kStrict);
        ExplainFailure(error);
        throw;
      }
    }
    SetMode(Rejects::Mode::kStrict);
  } while (ExcludeNewRows());
}

}  // namespace lakekey::types
