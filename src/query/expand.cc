#include "query/expand.h"

#include <algorithm>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "io/endings.h"
#include "sql/duckdb/parser.h"
#include "sql/lexer.h"
#include "sql/postgres/runtime/registry.h"

namespace lakekey::query {
namespace {

constexpr std::size_t kMaxViewDepth = 64;
constexpr int kMaxNames = 10'000;

TableName NameOf(const Node& table) {
  TableName name = {table.catalog, table.schema, table.name};
  std::erase(name, "");
  return name;
}

std::optional<std::int64_t> VersionOf(const Node& table) {
  const Node& at = table.Get(Part::kAt);
  if (!at) return std::nullopt;
  if (!EqualsIgnoreCase(at.name, "version") || at[0].kind != NodeKind::kInteger) {
    throw sql::SqlError("AT takes a version number", "write AT (VERSION => 3)");
  }
  return at[0].number;
}

// Makes read_parquet('path') and its like the name of a table, and says whether it did.
bool NameFile(Node& item) {
  const Node& call = item[0];
  if (call.Calls(sql::Trait::kGeneratesRows)) return false;
  if (!call.Calls(sql::Trait::kReadsFile)) {
    throw sql::SqlError(Str("the table function {} is not available", call.name),
                        "query the lake's tables by name; SHOW TABLES lists them");
  }
  if (call.operands.size() != 1 || call[0].kind != NodeKind::kString) {
    throw sql::SqlError(
        Str("{} takes just one path here", call.name),
        Msg("a path may be a glob, and flags such as `--delimiter` give the options"));
  }
  item.kind = NodeKind::kTable;
  item.name = call[0].text;
  if (item.alias.empty()) item.alias = call.name;
  item.operands.clear();
  return true;
}

// lakekey's own aggregate cannot be ordered or windowed. Order does not change it, and an exact
// count is within any error.
void UseOwnSketch(Node& call) {
  // In x.approx_count_distinct(), x passes for a schema.
  if (call.operands.size() > 2 || (call.operands.empty() && call.schema.empty())) {
    throw sql::SqlError("approx_count_distinct takes one or two arguments",
                        "write approx_count_distinct(x), or approx_count_distinct(x, 0.01)");
  }
  call.parts.erase(Part::kOrder);
  if (call.kind == NodeKind::kWindow) {
    if (call.operands.size() == 2) call.operands.pop_back();
    call.name = "count";
    call.is_distinct = true;
  } else {
    call.name = "lakekey_approx_count_distinct";
  }
}

class Expander {
 public:
  Expander(const Workspace& workspace, const Resolver& resolver)
      : workspace_(workspace), resolver_(resolver) {}

  Expansion Run(Node node) {
    ExpandQuery(node, 0);
    result_.node = std::move(node);
    return std::move(result_);
  }

 private:
  void ExpandQuery(Node& node, int outer_depth) {
    std::vector<TableName> qualified;
    const auto expand = [&](Node& part, int depth) {
      if (part.kind == NodeKind::kTableFunction && NameFile(part)) result_.is_changed = true;
      if (part.Is(NodeKind::kDescribe, NodeKind::kShow) && part.operands.empty()) {
        ListTables(part);
        return false;
      }
      if (part.IsCall()) CheckCall(part);
      if (part.kind != NodeKind::kTable) return true;
      if (NameOf(part).size() > 1) qualified.push_back(NameOf(part));
      Resolve(part, depth);
      return false;
    };
    sql::WalkScoped(node, expand, outer_depth);
    if (!qualified.empty()) DropQualifiers(node, qualified);
  }

  // Tables go by the last parts of their names, so schema.table.column loses its schema.
  static void DropQualifiers(Node& node, const std::vector<TableName>& qualified) {
    sql::WalkScoped(node, [&](Node& part, int) {
      if (part.kind != NodeKind::kColumn) return true;
      std::vector<std::string>& parts = part.names;
      for (const TableName& name : qualified) {
        for (std::size_t length = name.size(); length > 1; --length) {
          const auto count = static_cast<std::ptrdiff_t>(length);
          if (parts.size() > length &&
              std::equal(name.end() - count, name.end(), parts.begin(), EqualsIgnoreCase)) {
            parts.erase(parts.begin(), parts.begin() + count - 1);
          }
        }
      }
      return false;
    });
  }

  void CheckCall(Node& call) {
    const bool looks_around =
        call.Calls(sql::Trait::kInspectsEngine) ||
        (call.Calls(sql::Trait::kNotWhenConfined) && !sql::postgres::IsRuntimeFunction(call.name));
    if (call.Calls(sql::Trait::kInternal) || (looks_around && workspace_.lake.options().confined)) {
      throw sql::SqlError(Str("the function {} is not available", call.name));
    }
    if (call.name != "approx_count_distinct") return;
    UseOwnSketch(call);
    result_.is_changed = true;
  }

  void ListTables(Node& item) {
    if (!Contains(Lower(item.name), "tables") || !item.schema.empty()) {
      throw sql::SqlError("that SHOW is not available", "try SHOW TABLES, or DESCRIBE a table");
    }
    const auto quoted = [](const LakeEntry& entry) { return sql::QuoteText(Describe(entry.name)); };
    const std::vector<std::string> names = Map(workspace_.lake.List(), quoted);
    const std::string list = Str("SELECT unnest([{}]::VARCHAR[]) AS name", Join(names));
    item = sql::MakeDerivedTable(sql::ParseQuery(workspace_.connection, list), "tables");
    result_.is_changed = true;
  }

  void Resolve(Node& item, int depth) {
    if (++names_ > kMaxNames) {
      throw Error(ErrorKind::kLimit,
                  Str("the query names tables more than {} times, with its views", kMaxNames),
                  "write an inner part to a table first");
    }
    const TableName name = NameOf(item);
    const std::optional<std::int64_t> version = VersionOf(item);
    const bool has_alias = !item.alias.empty();
    if (!has_alias) item.alias = AliasFor(name);
    if (auto view = version ? std::nullopt : resolver_.view(name)) {
      return Inline(name, std::move(*view), item, depth);
    }
    // A table is opened once for a query, so that it is read at one version.
    auto& table = tables_[{name, version}];
    if (!table) table = resolver_.table(name, version);
    std::string view = Lower(Join(name, "."));
    while (result_.refs.try_emplace(view, TableRef{table, nullptr, version}).first->second.table !=
           table) {
      view += "'";
    }
    const bool is_plain = name.size() == 1 && EqualsIgnoreCase(view, name[0]) &&
                          (has_alias || item.alias == name[0]) && !version && open_views_.empty();
    result_.is_changed |= !is_plain;
    item.catalog.clear();
    item.schema = "main";
    item.name = view;
    item.parts.erase(Part::kAt);
  }

  // As in DuckDB, the file data/orders.csv goes by "orders".
  static std::string AliasFor(const TableName& name) {
    const bool has_ending = name.size() == 1 && io::FormatOf(name[0]);
    if (!has_ending) return io::FormatOf(Join(name, ".")) ? name[0] : name.back();
    const std::string file = name[0].substr(name[0].rfind('/') + 1);
    return file.substr(0, std::max<std::size_t>(file.find('.'), 1));
  }

  void Inline(const TableName& name, ViewDefinition view, Node& item, int depth) {
    const std::string own = Lower(Describe(name));
    if (Contains(open_views_, own) || open_views_.size() == kMaxViewDepth) {
      throw sql::SqlError(Str("the view {} uses itself, or is more than {} views deep",
                              Describe(name), kMaxViewDepth),
                          "give a view a name that differs from the tables it reads");
    }
    open_views_.push_back(own);
    ExpandQuery(view.node, depth);
    open_views_.pop_back();
    for (std::size_t i = item.names.size(); i < view.columns.size(); ++i) {
      item.names.push_back(view.columns[i]);
    }
    item.kind = NodeKind::kDerivedTable;
    item.catalog = item.schema = item.name = "";
    item.Set(Part::kQuery, std::move(view.node));
    result_.is_changed = true;
  }

  const Workspace& workspace_;
  const Resolver& resolver_;
  Expansion result_;
  std::map<std::pair<TableName, std::optional<std::int64_t>>, std::shared_ptr<LakeTable>> tables_;
  std::vector<std::string> open_views_;
  int names_ = 0;
};

}  // namespace

Expansion Expand(Node node, const Workspace& workspace, const Resolver& resolver) {
  return Expander(workspace, resolver).Run(std::move(node));
}

}  // namespace lakekey::query
