#include "format/typed_source.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <mutex>
#include <optional>
#include <utility>

#include "base/tasks.h"
#include "format/text/type_inference.h"
#include "types/batch.h"
#include "types/convert.h"
#include "types/rejects.h"
#include "types/type_facts.h"

namespace lakekey::format {
namespace {

// Converts the columns of another scan: text by a TypeSpec, if there is one, and then to the field.
class TypedScan final : public types::Scan {
 public:
  TypedScan(const types::RowSource& source, std::unique_ptr<types::Scan> scan,
            std::vector<std::optional<types::TypeSpec>> specs, SchemaPtr schema)
      : source_(source),
        scan_(std::move(scan)),
        specs_(std::move(specs)),
        schema_(std::move(schema)) {}

  const SchemaPtr& schema() const override { return schema_; }

  void Read(std::size_t part, const types::BatchVisitor& visit) const override {
    scan_->Read(part, [&](const BatchPtr& batch, RowId first) {
      visit(Converted(*batch, [&](std::int64_t i) { return first + i; }), first);
    });
  }
  void ReadSome(std::size_t part, const RowSet& wanted,
                const types::RowsVisitor& visit) const override {
    scan_->ReadSome(part, wanted, [&](const BatchPtr& batch, std::span<const RowId> rows) {
      visit(Converted(*batch, [&](std::int64_t i) { return rows[i]; }), rows);
    });
  }
  BatchPtr Take(std::size_t part, std::span<const RowId> rows) const override {
    return Converted(*scan_->Take(part, rows), [&](std::int64_t i) { return rows[i]; });
  }
  void ReadAhead(std::size_t part, const RowSet& wanted) const override {
    scan_->ReadAhead(part, wanted);
  }

 private:
  BatchPtr Converted(const arrow::RecordBatch& batch,
                     const std::function<RowId(std::int64_t)>& row_at) const {
    std::vector<ArrayPtr> columns = batch.columns();
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const FieldPtr& field = schema_->field(static_cast<int>(i));
      const auto convert = [&, &spec = specs_[i]](const ArrayPtr& values) {
        return types::Convert(
            spec ? types::ParseText(types::Decode(values), spec->type, spec->spelling) : values,
            field->type());
      };
      try {
        columns[i] =
            source_.rejects().Convert(columns[i], field->type(), field->name(), row_at, convert);
      } catch (const types::ConversionError& error) {
        const RowId row = row_at(error.position());
        const types::SourceFile& file = source_.files()[source_.parts()[source_.PartOf(row)].file];
        types::ThrowAtRow(file, row, field->name(), error);
      }
    }
    return types::MakeBatch(schema_, batch.num_rows(), std::move(columns));
  }

  const types::RowSource& source_;
  std::unique_ptr<types::Scan> scan_;
  std::vector<std::optional<types::TypeSpec>> specs_;
  SchemaPtr schema_;
};

class TypedSource final : public types::RowSource {
 public:
  TypedSource(const Context& context, std::shared_ptr<const types::RowSource> source,
              std::map<std::string, types::TypeSpec> types)
      : types::RowSource(*source),
        context_(context),
        source_(std::move(source)),
        types_(std::move(types)) {}

  std::unique_ptr<types::Scan> Prepare(const std::vector<types::Column>& columns) const override {
    std::vector<types::Column> read = columns;
    std::vector<std::optional<types::TypeSpec>> specs(columns.size());
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const auto stated = types_.find(columns[i].name);
      if (stated == types_.end()) continue;
      specs[i] = TextSpec(stated->first, stated->second);
      read[i] = {columns[i].name, types::View::kStored,
                 specs[i] ? arrow::utf8() : stated->second.type};
    }
    auto scan = source_->Prepare(read);
    arrow::FieldVector fields = scan->schema()->fields();
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (!types_.contains(columns[i].name)) continue;
      fields[i] = arrow::field(columns[i].name,
                               columns[i].type ? columns[i].type : types_.at(columns[i].name).type);
    }
    return std::make_unique<TypedScan>(*this, std::move(scan), std::move(specs),
                                       arrow::schema(std::move(fields)));
  }
  RowSet LiveRows() const override { return source_->LiveRows(); }
  std::int64_t LineOf(RowId row) const override { return source_->LineOf(row); }

 private:
  // How to parse the column's text, unless its values can be converted as they are.
  std::optional<types::TypeSpec> TextSpec(const std::string& name, types::TypeSpec spec) const {
    if (!spec.NeedsInference()) return spec.spelling.IsKnown() ? std::optional(spec) : std::nullopt;
    const std::scoped_lock lock(mutex_);
    if (const auto known = parsed_.find(name); known != parsed_.end()) return known->second;
    if (HasText(name)) {
      spec.spelling = InferFromText(name).ProvenSpelling(spec.spelling);
    } else if (!spec.spelling.truncates && !spec.spelling.in_seconds) {
      parsed_.try_emplace(name);
      return std::nullopt;
    }
    parsed_.try_emplace(name, spec);
    return spec;
  }

  // Files that disagree on the column's type can all give it as text.
  bool HasText(const std::string& name) const {
    try {
      const TypePtr type =
          source_->Prepare({{name, types::View::kWritten}})->schema()->field(0)->type();
      return types::IsText(*type) || type->id() == arrow::Type::DICTIONARY;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBadInput) throw;
      return true;
    }
  }

  TypeInference InferFromText(const std::string& name) const {
    const auto scan = source_->Prepare({{name, types::View::kStored, arrow::utf8()}});
    const RowSet live = LiveRows();
    std::vector<TypeInference> inferences(context_.threads(), TypeInference(/*lenient=*/true));
    ParallelFor(context_, parts_.size(), [&](std::size_t part, std::size_t worker) {
      scan->ReadSome(part, live, [&](const BatchPtr& batch, std::span<const RowId> /*rows*/) {
        inferences[worker].Add(*types::Decode(batch->column(0)), 0);
      });
    });
    for (const TypeInference& other : std::span(inferences).subspan(1))
      inferences.front().Merge(other);
    return inferences.front();
  }

  const Context& context_;
  std::shared_ptr<const types::RowSource> source_;
  std::map<std::string, types::TypeSpec> types_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::optional<types::TypeSpec>> parsed_;
};

}  // namespace

std::shared_ptr<const types::RowSource> WithTypes(const Context& context,
                                                  std::shared_ptr<const types::RowSource> source,
                                                  std::map<std::string, types::TypeSpec> types) {
  if (types.empty()) return source;
  return std::make_shared<TypedSource>(context, std::move(source), std::move(types));
}

}  // namespace lakekey::format
