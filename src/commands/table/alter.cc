#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "apply/cdc_declaration.h"
#include "apply/check.h"
#include "apply/ordered_rows.h"
#include "apply/references.h"
#include "apply/rows.h"
#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "index/declarations.h"
#include "index/key_parts.h"
#include "io/table_sink.h"
#include "keys/projection.h"
#include "lakekey/table.h"
#include "table/dropped_columns.h"
#include "table/forgotten_keys.h"
#include "types/convert.h"
#include "types/type_facts.h"
#include "types/type_names.h"

namespace lakekey {
namespace {

// One try at the change, on one version of the table.
class Alteration {
 public:
  Alteration(const Context& context, const AlterOptions& options, table::SnapshotPtr base)
      : context_(context),
        options_(options),
        base_(std::move(base)),
        before_(*base_->definition()),
        declared_(index::ReadOwnDeclarations(before_)),
        cdc_(apply::ReadCdcDeclaration(before_)),
        transaction_(context, base_) {
    for (const auto& [name, new_name] : options.rename) renamed_[Once(name, renamed_)] = new_name;
    for (const auto& [name, type] : options.retype) retyped_[Once(name, retyped_)] = type;
    for (const std::string& name : options.drop) dropped_.insert(Once(name, renamed_, retyped_));
  }

  table::CommitResult Run(AlterReport& report) {
    io::ApplySettings({.properties = options_.properties}, transaction_);
    const bool replaces_rows = NeedsNewRows();
    RequireCdcAllows(replaces_rows);
    if (replaces_rows) transaction_.Overwrite();
    Redefine();
    Redeclare();
    report = {.dry_run = options_.dry_run, .bytes_to_rewrite = transaction_.outdated_bytes()};
    for (const table::Field& column : transaction_.definition()->columns())
      report.columns.emplace_back(column.name, column.type->ToString());
    if (replaces_rows) {
      report.bytes_to_rewrite += table::TotalSize(base_->files());
      CopyRows();
    }
    if (options_.dry_run) return {.snapshot = base_};
    if (!retyped_.empty()) RequireDeclarationsHold(replaces_rows);
    table::CommitResult result = transaction_.Commit(Describe());
    report.committed = result.committed();
    report.bytes_written = transaction_.bytes_written();
    return result;
  }

 private:
  // The table's spelling of a column's name, which none of `earlier` may have.
  template <typename... Maps>
  std::string Once(const std::string& name, const Maps&... earlier) const {
    std::string column = index::RequireColumns(before_, {name}).front();
    if (!(earlier.contains(column) || ...)) return column;
    throw Error(ErrorKind::kUsage, Str("{} is changed in two ways that exclude each other", column),
                "name it once");
  }

  std::size_t Position(const std::string& name) const {
    return RequireName(transaction_.definition()->column_names(), name, before_.path());
  }

  std::string NewName(const std::string& name) const {
    const auto column = index::AsColumns(before_, {name});
    return column && renamed_.contains(column->front()) ? renamed_.at(column->front()) : name;
  }

  // Whether the data files cannot simply be read under the new definition, or copied under it.
  bool NeedsNewRows() const {
    const bool is_mapped =
        transaction_.definition()->column_mapping() != table::ColumnMapping::kNone;
    return (!renamed_.empty() && !is_mapped) ||
           std::ranges::any_of(retyped_, [&](const auto& change) {
             const std::size_t column = Position(change.first);
             const TypePtr& from = before_.columns()[column].type;
             const TypePtr to = types::ParseTypeSpec(change.second).type;
             // Under cdc, rows cannot be replaced. A sequence would change its order as text.
             const bool becomes_text =
                 cdc_ && types::IsNumber(*from) && types::IsText(*to) &&
                 !(cdc_->stores_sequence && FindName(cdc_->sequence_by, change.first));
             return !from->Equals(to) && (!(becomes_text || table::IsWidening(from, to)) ||
                                          before_.IsPartitionColumn(column));
           });
  }

  // The hidden state follows a column that widens or becomes text, and no other change.
  void RequireCdcAllows(bool replaces_rows) const {
    if (!cdc_) return;
    const auto is_in_state = [&](const std::string& name) {
      return cdc_->KeepsEvents() || FindName(cdc_->key, name) ||
             (cdc_->stores_sequence && FindName(cdc_->sequence_by, name));
    };
    const auto is_time = [&](const auto& change) {
      return change.first == index::kStartColumn || change.first == index::kEndColumn;
    };
    if (replaces_rows || std::ranges::any_of(dropped_, is_in_state) ||
        std::ranges::any_of(renamed_, is_in_state, [](const auto& each) { return each.first; }) ||
        std::ranges::any_of(retyped_, is_time)) {
      throw Error(ErrorKind::kUnsupported,
                  Msg("{} is kept by `lakekey cdc`, and its hidden state cannot follow that change",
                      before_.path()),
                  Msg("apply all events to a new table, with `--types` or `--except`"));
    }
  }

  void Redefine() {
    for (const auto& [name, type] : retyped_)
      transaction_.SetType(Position(name), arrow::field(name, types::ParseTypeSpec(type).type));
    // A name may be one that another column gives up, so it is taken in a second step.
    std::map<std::string, std::string> final_names;
    for (const auto& [name, new_name] : renamed_) {
      const bool is_taken =
          FindName(transaction_.definition()->column_names(), new_name).has_value();
      const std::string step = is_taken ? Str("_lakekey_renamed_{}", final_names.size()) : new_name;
      transaction_.RenameColumn(Position(name), step);
      if (is_taken) final_names[step] = new_name;
    }
    for (const std::string& name : dropped_) {
      transaction_.DropColumn(Position(name));
      if (transaction_.definition()->column_mapping() != table::ColumnMapping::kNone) continue;
      transaction_.SetProperty(Str("{}{}", table::kDroppedColumnPrefix, Lower(name)),
                               std::to_string(base_->version().number()));
    }
    for (const auto& [step, name] : final_names) transaction_.RenameColumn(Position(step), name);
    for (const auto& [name, type] : options_.add) {
      // Files that are copied under the new definition would give it the old column's values.
      if (transaction_.outdated_bytes() > 0 && FindName(before_.column_names(), name) &&
          transaction_.definition()->column_mapping() == table::ColumnMapping::kNone) {
        throw Error(ErrorKind::kUsage, Str("{} has a column {} already", before_.path(), name),
                    "drop it in one command, and add it in the next");
      }
      transaction_.AddColumn(arrow::field(name, types::ParseTypeSpec(type).type));
    }
  }

  void Rename(std::vector<std::string>& columns, const std::string& user) const {
    for (std::string& name : columns) {
      RequireStays(name, user);
      name = NewName(name);
    }
  }

  void RequireStays(const std::string& name, const std::string& user) const {
    if (!dropped_.contains(name)) return;
    throw Error(ErrorKind::kUsage, Str("cannot drop {}, which {} uses", name, user),
                Msg("declare another with `lakekey key add`, or drop it: `lakekey key drop {}`",
                    before_.path()));
  }

  // Only a term that is a whole column's name can be replaced.
  Rule Renamed(Rule rule) const {
    const io::Input table = io::OpenInput(context_, base_, table::Parts::kFiles);
    const auto rename = [&](std::string& text) {
      for (const std::string& name : keys::ColumnsUsed(context_, *table.rows, {&text, 1})) {
        RequireStays(name, "the declared rule");
        if (!renamed_.contains(name) || NewName(text) != text) continue;
        throw Error(ErrorKind::kUnsupported,
                    Str("cannot rename {} inside the declared rule's {}", name, text),
                    Msg("declare a rule without it first, with `lakekey key add`"));
      }
      const std::string name = NewName(text);
      const bool is_plain =
          std::ranges::all_of(name, [](char c) { return IsLetter(c) || IsDigit(c) || c == '_'; });
      if (name != text) text = is_plain ? name : Quote(name, '"');
    };
    if (rule.prefer) rename(rule.prefer->column);
    for (OrderTerm& term : rule.order) rename(term.expression);
    return rule;
  }

  std::string RenamedPart(const std::string& part) const {
    if (index::AsColumns(before_, {part})) return NewName(part);
    const auto is_renamed = [&](const std::string& name) { return renamed_.contains(name); };
    const UniqueKey key{{part}};
    if (std::ranges::none_of(index::ColumnsMentioned(before_.column_names(), key), is_renamed))
      return part;
    index::KeyTemplate numbered = index::ToTemplate(before_, key);
    for (std::string& column : numbered.columns) column = NewName(column);
    return index::FromTemplate(*transaction_.definition(), numbered).columns.front();
  }

  void Redeclare() {
    if (renamed_.empty() && dropped_.empty()) return;
    table::ForgottenKeys forgotten(before_);
    forgotten.Rename(std::bind_front(&Alteration::RenamedPart, this));
    forgotten.Store(transaction_);
    for (const std::string& property : index::PropertiesOfOtherKeys(declared_)) {
      std::vector<std::string> columns = index::ColumnsOfProperty(before_, property);
      Rename(columns, "a declared key");
      index::SetColumnsOfProperty(property, columns, transaction_);
    }
    if (declared_.any_key()) {
      DeclaredKey key = *declared_.any_key();
      if (declared_.key) {
        Rename(key.columns, "the declared key");
      } else {
        key.columns =
            index::ReadOwnDeclarations(*transaction_.definition(), true).computed_key->columns;
      }
      key.rule = Renamed(key.rule);
      index::Declare(key, transaction_);
    }
    for (const std::string& property : declared_.reference_properties)
      transaction_.UnsetProperty(property);
    for (Reference reference : declared_.references) {
      const std::string user = "the reference " + lakekey::Describe(reference);
      if (apply::IsOwnParent(reference, *base_)) Rename(reference.parent_columns, user);
      Rename(reference.columns, user);
      index::Declare(reference, transaction_);
    }
  }

  // As updates, under which rows keep their ids and their identity values.
  void CopyRows() {
    const io::Input table = io::WithTypes(context_, io::OpenInput(context_, base_),
                                          {.types = {retyped_.begin(), retyped_.end()}});
    std::vector<keys::Term> terms;
    std::vector<std::string> names;
    for (const std::string& name : before_.column_names()) {
      if (dropped_.contains(name)) continue;
      terms.push_back({Quote(name, '"')});
      names.push_back(NewName(name));
    }
    if (before_.TracksRows()) {
      terms.push_back({.text = table::kRowIdColumn, .is_hidden = true});
      names.emplace_back(table::kRowIdColumn);
    }
    const keys::Projection columns(context_, *table.rows, terms);
    const RowSet live = table.rows->LiveRows();
    if (options_.dry_run) {
      columns.ForEach(live, "trying the types", [](const auto&, auto) {});
      return;
    }
    io::Feed feed = apply::MakeOrderedFeed(columns, live);
    feed.read = [&, read = feed.read](std::size_t part, const io::Feed::Visitor& visit) {
      read(part, [&](const BatchPtr& batch) { visit(Ok(batch->RenameColumns(names))); });
    };
    io::WriteFeed(context_, feed, transaction_, table::Change::kUpdate);
  }

  // Two keys may have become one, as 7 and 007 do. Even a wider type can change an expression.
  void RequireDeclarationsHold(bool replaces_rows) {
    const auto is_retyped = [&](const std::string& name) { return retyped_.contains(name); };
    const auto involves_one = [&](const Reference& reference) {
      return std::ranges::any_of(reference.columns, is_retyped);
    };
    const auto uses_one = [&](const std::string& property) {
      return std::ranges::any_of(index::ColumnsOfProperty(before_, property), is_retyped);
    };
    const bool changes_values =
        replaces_rows &&
        ((declared_.key && std::ranges::any_of(declared_.key->columns, is_retyped)) ||
         std::ranges::any_of(declared_.references, involves_one));
    if (!changes_values && std::ranges::none_of(index::PropertiesOfOtherKeys(declared_), uses_one))
      return;
    transaction_.Stage();
    const CheckReport found = apply::CheckTable(context_, {}, transaction_.Preview());
    if (found.holds) return;
    throw Error(ErrorKind::kViolation,
                Str("with that type, {} would break what it declares: {}", before_.path(),
                    apply::DescribeFailure(found)),
                "choose a type that tells those values apart");
  }

  table::Operation Describe() const {
    table::Operation operation{.name = "CHANGE COLUMN"};
    if (retyped_.empty() && renamed_.empty() && dropped_.empty())
      operation.name = options_.add.empty() ? "SET TBLPROPERTIES" : "ADD COLUMNS";
    operation.parameters["lakekey.command"] = "table alter";
    return operation;
  }

  const Context& context_;
  const AlterOptions& options_;
  table::SnapshotPtr base_;
  const table::Definition& before_;
  index::Declarations declared_;
  std::optional<apply::CdcDeclaration> cdc_;
  table::Transaction transaction_;
  std::map<std::string, std::string> renamed_;
  std::map<std::string, std::string> retyped_;
  std::set<std::string> dropped_;
};

}  // namespace

AlterReport Alter(const AlterOptions& options, const Resources& resources) {
  RefuseIf(options.add.empty() && options.rename.empty() && options.drop.empty() &&
               options.retype.empty() && options.properties.empty(),
           "there is nothing to alter",
           "give `--add`, `--rename`, `--drop`, `--retype` or `--property`");
  const Context context(resources);
  AlterReport report;
  const auto attempt = [&](const table::SnapshotPtr& table) {
    try {
      return Alteration(context, options, table).Run(report);
    } catch (const types::RowError& error) {
      // The hints of a conversion speak of --types, whose words --retype takes too.
      const auto retype = [](Mention mention, const Message& as_is) {
        if (mention.name != "--types") return as_is;
        const std::string value = as_is.text().substr(mention.name.size());
        mention.name = "--retype";
        return Message(mention.name + value, mention);
      };
      throw Error(error.kind(), error.message(), ReplaceMentions(error.advice(), retype));
    }
  };
  const auto result =
      table::RetryOnLostRace(context, catalog::OpenTable(context, options.table), attempt);
  report.version = result.snapshot->version().number();
  return report;
}

}  // namespace lakekey
