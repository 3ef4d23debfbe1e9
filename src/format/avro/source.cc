#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "base/ranges.h"
#include "format/avro/batch_decoder.h"
#include "format/avro/container.h"
#include "format/columnar_source.h"

namespace lakekey::format::avro {
namespace {

struct OpenedContainer {
  std::optional<Container> layout;
  std::shared_ptr<const Schema> schema;
};

class ContainerScan final : public ColumnarScan {
 public:
  ContainerScan(const ColumnarSource& source, const std::vector<types::Column>& columns,
                const std::vector<OpenedContainer>& containers)
      : ColumnarScan(source, columns), containers_(containers) {}

  void Read(std::size_t index, const types::BatchVisitor& visit) const override {
    const types::Part& part = source_.parts()[index];
    const auto& [layout, writer_schema] = containers_[part.file];
    const std::size_t first_part = source_.PartOf(source_.files()[part.file].first);

    // A scan may ask for a column twice.
    const std::vector<int> fields = FieldsIn(part.file);
    std::vector<int> distinct = fields;
    std::ranges::sort(distinct);
    distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());

    BatchDecoder decoder(*writer_schema, distinct);
    RowId first = part.first;
    const auto flush = [&] {
      const std::int64_t rows = decoder.rows();
      const std::vector<ArrayPtr> arrays = decoder.Finish();
      const std::vector<ArrayPtr> stored = Map(fields, [&](int field) {
        return arrays[std::ranges::lower_bound(distinct, field) - distinct.begin()];
      });
      visit(Conform(part.file, stored, rows, [&](std::int64_t i) { return first + i; }), first);
      first += rows;
    };
    layout->Read(*source_.file(part.file).Reopen(), layout->segments()[index - first_part],
                 [&](Cursor& cursor) {
                   if (decoder.IsFull()) flush();
                   decoder.Append(cursor);
                 });
    flush();
  }

 private:
  const std::vector<OpenedContainer>& containers_;
};

class ContainerSource final : public ColumnarSource {
 public:
  ContainerSource(const Context& context, std::string name, std::vector<NamedInput> inputs)
      : containers_(inputs.size()) {
    // The files of a folder mostly have one schema.
    std::mutex mutex;
    std::map<std::string_view, std::shared_ptr<const Schema>> schemas;
    ReadFooters(context, std::move(name), std::move(inputs), Format::kAvro,
                [&](std::size_t index, const auto& opened, ColumnarFile& described) {
                  auto& [layout, schema] = containers_[index];
                  layout.emplace(context, *opened, described.input.name);
                  described.part_rows = Map(layout->segments(), &Container::Segment::records);
                  const std::scoped_lock lock(mutex);
                  auto& shared = schemas[layout->schema_json()];
                  if (!shared) shared = layout->ParseSchema();
                  schema = shared;
                  described.schema = ToArrow(schema->row());
                });
  }

  std::unique_ptr<types::Scan> Prepare(const std::vector<types::Column>& columns) const override {
    return std::make_unique<ContainerScan>(*this, columns, containers_);
  }

 private:
  std::vector<OpenedContainer> containers_;
};

}  // namespace

std::unique_ptr<types::RowSource> OpenContainerFiles(const Context& context, std::string name,
                                                     std::vector<NamedInput> files) {
  return std::make_unique<ContainerSource>(context, std::move(name), std::move(files));
}

}  // namespace lakekey::format::avro
