#include <arrow/record_batch.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <unordered_map>

#include "apps/audit/links.h"
#include "apps/audit/wording.h"
#include "base/error.h"
#include "keys/encoding.h"
#include "keys/hash.h"
#include "keys/sieve.h"

namespace lakekey::audit {
namespace {

using Hashes = std::vector<std::uint64_t>;

constexpr std::size_t kParentHashes = 16384;
constexpr std::size_t kChildHashes = 256;
constexpr RowId kChildRows = 1 << 16;
// Fewer values, or shorter ones, are shared by chance.
constexpr std::int64_t kLeastValues = 3;
constexpr std::size_t kLeastLength = 2;
constexpr double kLeastValuesFound = 0.7;
constexpr double kLeastRowsFound = 0.8;

void KeepLeast(Hashes& hashes, std::size_t most) {
  std::ranges::sort(hashes);
  hashes.erase(std::ranges::unique(hashes).begin(), hashes.end());
  hashes.resize(std::min(hashes.size(), most));
}

// For each column, the least hashes of its distinct values among the first rows. Two such samples
// have the same values in them, as far as the shorter reaches.
std::vector<Hashes> SampleValues(Table& table, const Columns& columns, std::size_t most,
                                 RowId max_rows) {
  return table.job().cache.Remember(table.Question(Str("values {}", most), columns), [&] {
    std::vector<Hashes> samples(columns.size());
    std::mutex mutex;
    keys::Projection(table.job().context, *table.input().rows,
                     keys::Terms(columns, types::View::kWritten))
        .ForEach(table.FirstRows(max_rows), "sampling values",
                 [&](const BatchPtr& batch, std::span<const RowId> rows, std::size_t /*worker*/) {
                   Hashes hashes(rows.size());
                   for (std::size_t column = 0; column < samples.size(); ++column) {
                     const auto values = std::span(batch->columns()).subspan(column, 1);
                     const keys::EncodedRows encoded(values, batch->num_rows());
                     for (std::size_t i = 0; i < hashes.size(); ++i)
                       hashes[i] = keys::HashBytes(encoded[i]);
                     const bool has_nulls = keys::MayHaveNulls(values);
                     const std::scoped_lock lock(mutex);
                     Hashes& sample = samples[column];
                     const std::uint64_t bar = sample.size() == most ? sample.back() : UINT64_MAX;
                     for (std::int64_t i = 0; i < batch->num_rows(); ++i) {
                       if (hashes[i] < bar && (!has_nulls || !keys::HasNull(values, i)))
                         sample.push_back(hashes[i]);
                     }
                     KeepLeast(sample, most);
                   }
                 });
    return samples;
  });
}

bool MayHoldCodes(const AuditColumn& column) {
  return IsTextColumn(column) && column.distinct >= kLeastValues &&
         std::max(column.min.value_or("").size(), column.max.value_or("").size()) >= kLeastLength;
}

class ValueMatcher {
 public:
  void AddParent(Table& table, const AuditColumn& column) {
    const Hashes sample = SampleValues(table, {column.name}, kParentHashes, INT64_MAX).front();
    for (const std::uint64_t hash : sample) holders_[hash].push_back(parents_.size());
    parents_.push_back(
        {&table, &column, sample.size() == kParentHashes ? sample.back() : UINT64_MAX});
  }

  // Whether the column is few enough for some parent, and lies in its range.
  bool MayHaveParent(const Table& table, const AuditColumn& column) const {
    return MayHoldCodes(column) && std::ranges::any_of(parents_, [&](const Parent& parent) {
             return parent.table != &table && column.distinct <= 2 * parent.column->distinct &&
                    column.min <= parent.column->max && column.max >= parent.column->min;
           });
  }

  std::optional<Proposal> Match(Table& child, const std::string& column,
                                const Hashes& sample) const {
    std::map<std::size_t, std::int64_t> hits;
    for (const std::uint64_t hash : sample) {
      if (const auto found = holders_.find(hash); found != holders_.end()) {
        for (const std::size_t parent : found->second) ++hits[parent];
      }
    }
    const Parent* best = nullptr;
    double best_share = 0;
    for (const auto& [index, found] : hits) {
      const Parent& parent = parents_[index];
      const double share =
          Ratio(found, std::ranges::upper_bound(sample, parent.bar) - sample.begin());
      if (parent.table == &child || found < kLeastValues || share <= best_share) continue;
      best = &parent;
      best_share = share;
    }
    if (best_share < kLeastValuesFound) return std::nullopt;
    return Proposal{{&child, {column}, best->table, {best->column->name}},
                    "The column holds that key's values",
                    kLeastRowsFound};
  }

 private:
  struct Parent {
    Table* table;
    const AuditColumn* column;
    std::uint64_t bar;  ///< Every hash up to this is in its sample.
  };

  std::vector<Parent> parents_;
  std::unordered_map<std::uint64_t, std::vector<std::size_t>> holders_;
};

}  // namespace

std::vector<Proposal> ProposeByValue(const Tables& tables, const std::vector<Link>& known) {
  ValueMatcher matcher;
  for (const auto& table : tables) {
    for (const AuditKey& key : table->report.keys) {
      const AuditColumn* column = key.columns.size() == 1 ? table->Column(key.columns[0]) : nullptr;
      if (column != nullptr && MayHoldCodes(*column))
        table->Try([&] { matcher.AddParent(*table, *column); });
    }
  }
  std::vector<Proposal> proposals;
  for (const auto& table : tables) {
    Columns columns;
    for (const AuditColumn& column : table->report.columns) {
      const Columns alone = {column.name};
      const auto is_linked = [&](const Link& link) {
        return link.child == table.get() && link.child_columns == alone;
      };
      if (std::ranges::count(table->report.keys, alone, &AuditKey::columns) == 0 &&
          matcher.MayHaveParent(*table, column) && std::ranges::none_of(known, is_linked)) {
        columns.push_back(column.name);
      }
    }
    if (columns.empty()) continue;
    table->Try([&] {
      const std::vector<Hashes> samples = SampleValues(*table, columns, kChildHashes, kChildRows);
      for (std::size_t i = 0; i < columns.size(); ++i) {
        if (auto found = matcher.Match(*table, columns[i], samples[i]))
          proposals.push_back(*std::move(found));
      }
    });
  }
  return proposals;
}

}  // namespace lakekey::audit
