#include "delta/commit_series.h"

#include <utility>

#include "base/error.h"
#include "storage/remote.h"

namespace lakekey::delta {

CommitSeries::CommitSeries(const Log& log, Version first, Version last)
    : log_(log), step_(last < first ? -1 : 1), next_(first), asked_(first), end_(last + step_) {}

void CommitSeries::AskAhead() {
  const std::size_t width = storage::IsRemote(log_.table()) ? 32 : 1;
  for (; texts_.size() < width && asked_ != end_; asked_ += step_)
    texts_.push_back(storage::ReadLater(log_.FileOf(asked_)));
}

std::string CommitSeries::NextText() {
  Require(next_ != end_, "a series has another commit");
  AskAhead();
  std::future<std::string> text = std::move(texts_.front());
  texts_.pop_front();
  next_ += step_;
  return text.get();
}

Commit CommitSeries::Next() {
  const Version version = next_;
  return ParseCommit(log_.table(), version, NextText());
}

}  // namespace lakekey::delta
