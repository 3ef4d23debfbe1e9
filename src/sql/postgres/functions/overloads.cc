#include "sql/postgres/functions/overloads.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "base/error.h"

namespace lakekey::sql::postgres {
namespace {

// Takes what precedes the first `separator` off the front, with it.
std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::size_t end = std::min(text.find(separator), text.size());
  const std::string_view first = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  return first;
}

std::string_view TakeListItem(std::string_view& list) {
  while (list.starts_with(' ')) list.remove_prefix(1);
  return TakeUntil(list, ',');
}

// Of "name type", takes the name off.
std::string_view TakeName(std::string_view& item) {
  return item.find(' ') == std::string_view::npos ? "" : TakeUntil(item, ' ');
}

Type ListedType(std::string_view name) {
  const std::optional<Type> type = Type::Named(name);
  Require(type.has_value(), Str("a function's type {} is known", name));
  return *type;
}

void AddOverloads(const Function& function, std::vector<Overload>& all) {
  std::vector<Overload> overloads = {{&function}};
  for (std::string_view rest = function.parameters; !rest.empty();) {
    std::string_view item = TakeListItem(rest);
    const bool has_default = item.find('=') != std::string_view::npos;
    std::string_view types = TakeUntil(item, '=');
    const std::string_view name = TakeName(types);
    const bool is_variadic = types.ends_with("...");
    if (is_variadic) types.remove_suffix(3);
    const std::vector<Overload> shorter = std::exchange(overloads, {});
    while (!types.empty()) {
      const FormalParameter parameter{name, ListedType(TakeUntil(types, '|')),
                                      has_default ? std::optional(item) : std::nullopt};
      for (const Overload& overload : shorter) {
        overloads.emplace_back(overload).parameters.push_back(parameter);
        overloads.back().is_variadic = is_variadic;
      }
    }
  }
  all.insert(all.end(), overloads.begin(), overloads.end());
}

class FunctionIndex {
 public:
  explicit FunctionIndex(std::span<const Function> of_catalog) {
    for (const auto tables : {GeneralFunctions, NumberFunctions, TimeFunctions, TextFunctions}) {
      for (const auto table : tables()) Add(table);
    }
    Add(of_catalog);
  }

  const std::vector<Overload>& Find(std::string_view name) {
    const auto found = entries_.find(name);
    if (found == entries_.end()) return none_;
    Entry& entry = found->second;
    for (const Function* function : std::exchange(entry.unparsed, {})) {
      AddOverloads(*function, entry.overloads);
    }
    return entry.overloads;
  }

 private:
  struct Entry {
    std::vector<const Function*> unparsed;
    std::vector<Overload> overloads;
  };

  void Add(std::span<const Function> table) {
    for (const Function& function : table) {
      for (std::string_view names = function.names; !names.empty();) {
        entries_[TakeUntil(names, ' ')].unparsed.push_back(&function);
      }
    }
  }

  std::unordered_map<std::string_view, Entry> entries_;
  std::vector<Overload> none_;
};

}  // namespace

const std::vector<Overload>& OverloadsOf(std::string_view name, const Environment& environment) {
  static std::mutex mutex;
  static std::map<const Function*, FunctionIndex> indexes;
  const std::span<const Function> of_catalog = environment.catalog == nullptr
                                                   ? std::span<const Function>()
                                                   : environment.catalog->Functions();
  const std::scoped_lock lock(mutex);
  return indexes.try_emplace(of_catalog.data(), of_catalog).first->second.Find(name);
}

std::vector<Field> ParseResult(std::string_view result) {
  std::vector<Field> fields;
  while (!result.empty()) {
    std::string_view item = TakeListItem(result);
    const std::string_view name = TakeName(item);
    fields.push_back({std::string(name), ListedType(item)});
  }
  return fields;
}

int FlagsOf(std::string_view name, const Environment& environment) {
  const std::vector<Overload>& overloads = OverloadsOf(name, environment);
  int flags = overloads.empty() ? -1 : 0;
  for (const Overload& overload : overloads) flags |= overload.function->flags;
  return flags;
}

}  // namespace lakekey::sql::postgres
