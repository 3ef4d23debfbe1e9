#include <arrow/array/array_primitive.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <functional>

#include "apps/audit/relations.h"
#include "base/arrow_status.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"

namespace lakekey::audit {
namespace {

constexpr std::uint64_t kMaxSlotsPerRow = 8;

bool IsOneInteger(const keys::Projection& key) {
  return key.schema()->num_fields() == 1 &&
         arrow::is_signed_integer(key.schema()->field(0)->type()->id());
}

// Parses an integer into two's complement, so that a difference cannot overflow.
std::optional<std::uint64_t> BitsOf(const AuditValue& text) {
  return text ? ParseInteger(*text) : std::nullopt;
}

// Calls visit(number, row, worker) for each key that is not NULL.
template <typename Visit>
void ForEachNumber(const keys::Projection& key, const RowSet& rows, const Visit& visit) {
  key.ForEach(rows, "reading references",
              [&](const BatchPtr& batch, RowIds ids, std::size_t worker) {
                const ArrayPtr cast = Ok(arrow::compute::Cast(*batch->column(0), arrow::int64()));
                const auto& numbers = static_cast<const arrow::Int64Array&>(*cast);
                const bool has_nulls = numbers.null_count() > 0;
                for (std::int64_t i = 0; i < numbers.length(); ++i) {
                  if (has_nulls && numbers.IsNull(i)) continue;
                  visit(static_cast<std::uint64_t>(numbers.Value(i)), ids[i], worker);
                }
              });
}

}  // namespace

std::optional<DenseMatches> MatchDenseKeys(const Link& link, const keys::Projection& child_key,
                                           const keys::Projection& parent_key) {
  const Context& context = link.child->job().context;
  const AuditColumn* column = link.parent->Column(link.parent_columns[0]);
  if (column == nullptr || !IsOneInteger(child_key) || !IsOneInteger(parent_key))
    return std::nullopt;
  const auto least = BitsOf(column->min);
  const auto most = BitsOf(column->max);
  const std::uint64_t rows = link.parent->rows().size();
  if (!least || !most || context.stress().spill || *most - *least >= kMaxSlotsPerRow * rows ||
      std::max<std::uint64_t>(rows, link.child->rows().size()) >= UINT32_MAX) {
    return std::nullopt;
  }
  const std::uint64_t size = *most - *least + 1;
  const std::uint64_t bytes = (size + (rows * context.threads())) * sizeof(std::uint32_t);
  if (bytes > static_cast<std::uint64_t>(context.memory_limit_bytes() / 2)) return std::nullopt;

  const MappedMemory memory(size * sizeof(std::uint32_t));
  auto* slots = memory.data<std::uint32_t>();  // A row's number plus one, or zero.
  const auto build = [&](std::uint64_t number, RowId row, std::size_t /*worker*/) {
    if (number - *least >= size) {
      throw Error(ErrorKind::kIo, Str("{} changed while it was read", link.parent->report.name),
                  Msg("run the audit again, with `--full`"));
    }
    slots[number - *least] = row + 1;
  };
  ForEachNumber(parent_key, link.parent->rows(), build);
  std::vector counts(context.threads(), std::vector<std::uint32_t>(rows));
  RowSet orphans(link.child->rows().size());
  const auto probe = [&](std::uint64_t number, RowId row, std::size_t worker) {
    if (const std::uint32_t slot = number - *least < size ? slots[number - *least] : 0; slot > 0) {
      ++counts[worker][slot - 1];
    } else {
      orphans.Add(row);
    }
  };
  ForEachNumber(child_key, link.child->rows(), probe);
  for (std::size_t i = 1; i < counts.size(); ++i) {
    std::ranges::transform(counts[0], counts[i], counts[0].begin(), std::plus());
  }
  return DenseMatches{std::move(counts[0]), std::move(orphans)};
}

}  // namespace lakekey::audit
