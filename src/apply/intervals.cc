#include "apply/intervals.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "base/packing.h"

namespace lakekey::apply {

Overlaps FindOverlaps(const Context& context, const CdcDeclaration& declaration,
                      const types::RowSource& table, const RowSet& rows, std::size_t examples) {
  std::vector<keys::Term> terms = keys::Terms(declaration.key);
  terms.insert(terms.end(), {{index::kStartColumn}, {index::kEndColumn}});
  keys::Grouper grouper(context, rows.Count());
  keys::Projection(context, table, terms)
      .ForEach(rows, "reading versions",
               [&](const BatchPtr& batch, RowIds ids, std::size_t worker) {
                 const std::span<const ArrayPtr> values = batch->columns();
                 const std::size_t key_size = declaration.key.size();
                 // An open end sorts after every time.
                 const std::array<keys::Direction, 1> ascending = {{{.nulls_first = false}}};
                 const keys::EncodedRows keys(values.first(key_size), batch->num_rows());
                 const keys::EncodedRows starts(values.subspan(key_size, 1), batch->num_rows(),
                                                ascending);
                 const keys::EncodedRows ends(values.last(1), batch->num_rows(), ascending);
                 std::string interval;
                 for (std::size_t i = 0; i < ids.size(); ++i) {
                   interval.clear();
                   PackText(interval, starts[i]);
                   grouper.Add(worker, keys[i], interval += ends[i], ids[i]);
                 }
               });

  std::atomic<std::int64_t> count = 0;
  keys::WorstKeys worst(examples);
  grouper.Resolve(true, [&](const keys::Groups& groups, std::size_t /*worker*/) {
    std::vector<std::tuple<std::size_t, std::string, std::string>> versions;
    groups.ForEachOrder([&](std::size_t group, std::string_view interval) {
      Unpacker parts(interval);
      const std::string_view start = parts.Text();
      versions.emplace_back(group, start, parts.rest());
    });
    std::ranges::sort(versions);
    std::vector<bool> is_broken(groups.all().size());
    for (std::size_t i = 0; i < versions.size(); ++i) {
      const auto& [group, start, end] = versions[i];
      const bool has_next = i + 1 < versions.size() && std::get<0>(versions[i + 1]) == group;
      if (end <= start || (has_next && std::get<1>(versions[i + 1]) < end)) is_broken[group] = true;
    }
    count += std::count(is_broken.begin(), is_broken.end(), true);
    worst.Offer(groups,
                [&](const keys::Group& group) { return is_broken[&group - groups.all().data()]; });
  });
  return {count, worst.Take()};
}

}  // namespace lakekey::apply
