#pragma once

#include <deque>
#include <string>
#include <vector>

#include "apps/pipeline/rows.h"
#include "apps/pipeline/workspace.h"

namespace lakekey::pipeline {

/// Evaluates a dataset's expectations (data quality rules) on rows. NULL is a violation.
class ExpectationCheck {
 public:
  struct Hints {
    const RowSet* exempt = nullptr;  ///< Rows that are kept without being tested.
    std::string count_column;        ///< A BIGINT that is known to be at least 1.
  };

  ExpectationCheck(const Job& job, const std::vector<Expectation>& expectations, Rows rows,
                   const Hints& hints);
  ExpectationCheck(const ExpectationCheck&) = delete;
  ExpectationCheck& operator=(const ExpectationCheck&) = delete;

  /// The number of rows that violate the expectation at this position.
  std::int64_t failed(std::size_t expectation) const { return broken_[expectation].Count(); }
  /// Adds the counts to the step's report, and throws kViolation if the update must fail.
  void Enforce() const;

  Rows Kept() const;
  /// The dropped rows, each under the first rule that dropped it.
  const apply::RejectedRows& dropped() const { return dropped_; }

 private:
  const Job& job_;
  const std::vector<Expectation>& expectations_;
  Rows rows_;
  std::int64_t tested_rows_ = 0;
  std::deque<RowSet> broken_;  // For each expectation. `dropped_` points into it.
  apply::RejectedRows dropped_;
};

}  // namespace lakekey::pipeline
