#include "format/text/cell_source.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/tasks.h"
#include "base/text.h"
#include "format/text/json_type_inference.h"
#include "types/convert.h"
#include "types/rejects.h"
#include "types/text/strings.h"
#include "types/type_facts.h"
#include "types/type_hints.h"
#include "types/type_names.h"

namespace lakekey::format {
namespace {

// How one column of a scan is made: its cells, parsed by `spec`, then converted to its field.
struct Plan {
  CellRequest cells;
  types::TypeSpec spec;
  FieldPtr field;
};

class TextScan final : public types::Scan {
 public:
  TextScan(const CellSource& table, std::vector<Plan> plans)
      : table_(table), plans_(std::move(plans)) {}

  const SchemaPtr& schema() const override { return schema_; }

  void Read(std::size_t part, const types::BatchVisitor& visit) const override {
    table_.ReadCells(part, requests_,
                     [&](std::vector<ArrayPtr> cells, RowId first, std::int64_t rows) {
                       for (std::size_t i = 0; i < plans_.size(); ++i)
                         cells[i] = Typed(cells[i], plans_[i], first);
                       visit(arrow::RecordBatch::Make(schema_, rows, std::move(cells)), first);
                     });
  }

 private:
  ArrayPtr Typed(const ArrayPtr& cells, const Plan& plan, RowId first) const {
    const types::TypeSpec& spec = plan.spec;
    if (!spec.type) return cells;
    const auto parse = [&](const ArrayPtr& texts) {
      return types::Convert(plan.cells.as_json ? types::ParseJson(texts, spec.type)
                                               : types::ParseText(texts, spec.type, spec.spelling),
                            plan.field->type());
    };
    try {
      return table_.rejects().Convert(
          cells, plan.field->type(), plan.field->name(), [&](std::int64_t i) { return first + i; },
          parse);
    } catch (const types::ConversionError& error) {
      table_.ThrowAt(first + error.position(), plan.cells.column, error);
    }
  }

  const CellSource& table_;
  std::vector<Plan> plans_;
  std::vector<CellRequest> requests_ = Map(plans_, &Plan::cells);
  SchemaPtr schema_ = arrow::schema(Map(plans_, &Plan::field));
};

enum class InferenceMode : std::uint8_t { kStrict, kLenient };
using InferenceKey = std::pair<std::size_t, InferenceMode>;

// The type of JSON is inferred by kind for storing, and as text for ordering.
struct ColumnInference {
  TypeInference text;
  JsonTypeInference json;
};

types::Strictness StrictnessOf(types::View view) {
  if (view == types::View::kOrdered) return types::Strictness::kAny;
  return view == types::View::kWritten || view == types::View::kStoredKey
             ? types::Strictness::kKey
             : types::Strictness::kAmount;
}

}  // namespace

// Chooses each column's type, and remembers what it has inferred.
class CellSource::Planner {
 public:
  explicit Planner(const CellSource& source) : source_(source) {}

  std::unique_ptr<types::Scan> Prepare(const std::vector<types::Column>& columns) {
    const std::scoped_lock lock(mutex_);
    // A rejected row has no say in the types.
    if (std::exchange(generation_, source_.rejects().generation()) !=
        source_.rejects().generation())
      inferences_.clear();
    std::set<InferenceKey> missing;
    std::vector<std::size_t> numbers;
    for (const types::Column& column : columns) {
      const std::size_t number =
          numbers.emplace_back(RequireName(source_.column_names_, column.name, source_.name_));
      const auto mode = InferenceNeeded(number, column);
      if (mode && !inferences_.contains({number, *mode})) missing.emplace(number, *mode);
    }
    if (!missing.empty()) InferTypes({missing.begin(), missing.end()});
    std::vector<Plan> plans;
    for (const types::Column& column : columns)
      plans.push_back(MakePlan(numbers[plans.size()], column));
    return std::make_unique<TextScan>(source_, std::move(plans));
  }

 private:
  // The type that the text is parsed as, if the user or the caller names one.
  std::optional<types::TypeSpec> GivenSpec(std::size_t number, const types::Column& column) const {
    const auto stated = source_.stated_.find(number);
    const bool is_stated = stated != source_.stated_.end();
    if (!column.type)
      return is_stated && column.view != types::View::kVerbatim ? std::optional(stated->second)
                                                                : std::nullopt;
    // Naming a column as text does not ask for it to become a number.
    if (is_stated && !(types::IsText(*stated->second.type) && types::IsNumber(*column.type)))
      return stated->second;
    return types::TypeSpec{column.type, {.strictness = StrictnessOf(column.view)}};
  }

  // JSON's numbers have one spelling, so no pass has to find their decimal mark.
  bool HoldsJsonNumbers(std::size_t number) const {
    return source_.is_json() && (source_.columns_[number].kinds & ~types::kJsonNumber) == 0;
  }

  std::optional<InferenceMode> InferenceNeeded(std::size_t number,
                                               const types::Column& column) const {
    if (const auto given = GivenSpec(number, column)) {
      return given->NeedsInference() && !HoldsJsonNumbers(number)
                 ? std::optional(InferenceMode::kLenient)
                 : std::nullopt;
    }
    if (column.view == types::View::kVerbatim || column.view == types::View::kWritten)
      return std::nullopt;
    return column.view == types::View::kOrdered ? InferenceMode::kLenient : InferenceMode::kStrict;
  }

  void InferTypes(const std::vector<InferenceKey>& keys) {
    const auto make_inferences = [&] {
      auto inferences = std::make_shared<std::vector<ColumnInference>>();
      for (const auto& [number, mode] : keys)
        inferences->push_back({TypeInference(mode == InferenceMode::kLenient)});
      return inferences;
    };
    const auto totals = make_inferences();
    std::vector<std::atomic<bool>> done(keys.size());
    Progress progress(source_.context(), "finding types", source_.size());
    constexpr std::size_t kQueuedParts = 64;
    OrderedFor(
        source_.context(), source_.parts_.size(), kQueuedParts,
        [&](std::size_t part, const Emit& emit) {
          std::vector<CellRequest> requests;
          std::vector<std::size_t> open;
          for (std::size_t i = 0; i < keys.size(); ++i) {
            if (done[i]) continue;
            const auto [number, mode] = keys[i];
            requests.push_back(
                {.column = number, .as_json = source_.is_json() && mode == InferenceMode::kStrict});
            open.push_back(i);
          }
          const auto inferences = make_inferences();
          source_.ReadCells(
              part, requests,
              [&](const std::vector<ArrayPtr>& cells, RowId first, std::int64_t rows) {
                for (std::size_t i = 0; i < open.size(); ++i) {
                  ColumnInference& inference = (*inferences)[open[i]];
                  requests[i].as_json ? inference.json.Add(*cells[i])
                                      : inference.text.Add(*cells[i], first);
                  if (inference.text.done()) done[open[i]] = true;
                }
                progress.Add(rows);
              });
          emit(1, [totals, inferences] {
            for (std::size_t i = 0; i < totals->size(); ++i) {
              (*totals)[i].text.Merge((*inferences)[i].text);
              (*totals)[i].json.Merge((*inferences)[i].json);
            }
          });
        });
    for (std::size_t i = 0; i < keys.size(); ++i)
      inferences_.emplace(keys[i], std::move((*totals)[i]));
  }

  // Rejects the rows whose values have no place in the order of a column's other values.
  void RejectOutliers(std::size_t number, const TypeInference& inference) const {
    if (!source_.rejects().MayReject()) return;
    const auto reject = [&](const std::vector<ArrayPtr>& cells, RowId first, std::int64_t rows) {
      const types::Strings values(*cells.front());
      for (std::int64_t i = 0; i < rows; ++i) {
        const std::string_view why = values.IsNull(i) ? "" : inference.WhyOutlier(values[i]);
        if (why.empty()) continue;
        source_.rejects().Reject(first + i,
                                 Str("column \"{}\": {} {}", source_.column_names_[number],
                                     types::QuoteValue(values[i]), why));
      }
    };
    const CellRequest request{.column = number};
    ParallelFor(source_.context(), source_.parts_.size(),
                [&](std::size_t part, std::size_t /*worker*/) {
                  source_.ReadCells(part, {&request, 1}, reject);
                });
  }

  Plan MakePlan(std::size_t number, const types::Column& column) const {
    Plan plan{.cells = {.column = number}};
    const auto mode = InferenceNeeded(number, column);
    const ColumnInference* inference = mode ? &inferences_.at({number, *mode}) : nullptr;
    bool is_untyped = false;
    if (const auto given = GivenSpec(number, column)) {
      plan.spec = *given;
      if (inference != nullptr)
        plan.spec.spelling = inference->text.ProvenSpelling(given->spelling);
      if (inference == nullptr && given->NeedsInference())
        plan.spec.spelling.mark = types::DecimalMark::kPoint;
      plan.cells.as_json = source_.is_json() && types::IsExtension(*given->type, "arrow.json");
    } else if (inference == nullptr) {
      plan.cells.verbatim = column.view == types::View::kVerbatim;
      const types::JsonKinds as_text =
          types::kJsonString | (plan.cells.verbatim ? 0 : kJsonNullWord);
      plan.cells.as_json = (source_.columns_[number].kinds & ~as_text) != 0;
    } else if (column.view == types::View::kOrdered) {
      try {
        plan.spec = inference->text.OrderedSpec(source_.ExpectsDecimalComma());
      } catch (const types::ConversionError& error) {
        RejectOutliers(number, inference->text);
        source_.ThrowAt(error.position(), number, error);
      }
    } else if (source_.is_json()) {
      const FieldPtr field = inference->json.StoredField(column.name, column.view);
      is_untyped = types::IsUntyped(*field);
      plan.cells.as_json = types::IsMarkedAsJson(*field) || arrow::is_nested(field->type()->id());
      if (!types::IsMarkedAsJson(*field)) plan.spec.type = field->type();
    } else {
      plan.spec.type = inference->text.StoredType(column.view);
      is_untyped = !inference->text.has_values();
    }
    const TypePtr& type = column.type ? column.type : plan.spec.type;
    plan.field =
        types::WithUntypedMark(arrow::field(column.name, type ? type : arrow::utf8()), is_untyped);
    if (plan.cells.as_json && !type) plan.field = types::MarkAsJson(plan.field);
    return plan;
  }

  const CellSource& source_;
  std::mutex mutex_;
  std::map<InferenceKey, ColumnInference> inferences_;
  std::int64_t generation_ = 0;  // Of the rejects, when `inferences_` were made.
};

CellSource::CellSource(const Context& context, std::string name, bool is_json)
    : context_(context), is_json_(is_json), planner_(std::make_unique<Planner>(*this)) {
  name_ = std::move(name);
}

CellSource::~CellSource() = default;

void CellSource::StateTypes(const TextOptions& options) {
  for (const auto& [column, type] : options.types) {
    const types::TypeSpec spec = types::ParseTypeSpec(type);
    // The field may have been only in records that are left out.
    if (!rejects().malformed().empty() && is_json_ && !FindName(column_names_, column)) continue;
    if (!column_names_.empty()) stated_[RequireName(column_names_, column, name_)] = spec;
  }
}

std::unique_ptr<types::Scan> CellSource::Prepare(const std::vector<types::Column>& columns) const {
  return planner_->Prepare(columns);
}

void CellSource::ThrowAt(RowId row, std::size_t column, const types::ConversionError& error) const {
  const std::string& name = column_names_[column];
  const types::SourceFile& file = files_[parts_[PartOf(row)].file];
  const std::int64_t line = LineOf(row);
  throw types::RowError(
      row,
      Str("{}, {} column \"{}\": {}", file.name,
          file.place_of ? file.place_of(line) + ":" : Str("line {},", line), name, error.what()),
      types::NamingColumn(error.advice(), name));
}

std::map<std::string, RowSet> CellSource::FindAbsent(std::span<const std::string> columns) const {
  std::map<std::string, RowSet> absent;
  std::vector<CellRequest> requests;
  std::vector<RowSet*> sets;
  for (const std::string& name : columns) {
    const auto column = FindName(column_names_, name);
    if (!column || columns_[*column].rows >= size()) continue;
    requests.push_back({.column = *column, .presence = true});
    sets.push_back(&absent.try_emplace(name, size()).first->second);
  }
  const auto note = [&](const std::vector<ArrayPtr>& cells, RowId first, std::int64_t rows) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      for (std::int64_t row = 0; row < rows; ++row) {
        if (cells[i]->IsNull(row)) sets[i]->Add(first + row);
      }
    }
  };
  ParallelFor(context_, requests.empty() ? 0 : parts_.size(),
              [&](std::size_t part, std::size_t /*worker*/) { ReadCells(part, requests, note); });
  return absent;
}

}  // namespace lakekey::format
