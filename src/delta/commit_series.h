#pragma once

#include <cstddef>
#include <deque>
#include <future>
#include <string>
#include <string_view>

#include "delta/log.h"

namespace lakekey::delta {

/// The fingerprint and the first action, which is where an in-commit timestamp must be.
Commit ParseCommitHead(const std::string& table, Version version, std::string_view text);

/// Reads the commits from `first` to `last`, which may lie before it, in that order. An object
/// store is asked for many at once. It borrows the log.
class CommitSeries {
 public:
  CommitSeries(const Log& log, Version first, Version last);

  std::string NextText();
  Commit Next();

 private:
  void AskAhead();

  const Log& log_;
  Version step_;
  Version next_;
  Version asked_;  // The first that has not been asked for.
  Version end_;
  std::deque<std::future<std::string>> texts_;
};

}  // namespace lakekey::delta
