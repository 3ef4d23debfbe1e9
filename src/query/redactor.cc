#include "query/redactor.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/text.h"
#include "storage/storage.h"

namespace lakekey::query {
namespace {

// Whether `path` occurs other than as the start of a longer name.
bool MentionsPath(std::string_view text, const std::string& path) {
  for (std::size_t at = text.find(path); at != std::string_view::npos;
       at = text.find(path, at + 1)) {
    const std::size_t end = at + path.size();
    const auto next = static_cast<unsigned char>(end < text.size() ? text[end] : ' ');
    if (std::isalnum(next) == 0 && next != '_') return true;
  }
  return false;
}

}  // namespace

Redactor::Redactor(const Lake& lake) {
  const std::string& path = lake.options().path;
  if (path.starts_with('/') && path.size() > 1) folder_ = storage::JoinPath(path, "");
  const std::vector<LakeEntry>& listed = lake.listed();
  if (std::ranges::all_of(listed, [](const LakeEntry& entry) { return entry.columns.empty(); }))
    return;
  for (const LakeEntry& entry : listed) {
    tables_.push_back({Describe(entry.name),
                       {entry.path, storage::Canonical(entry.path)},
                       !entry.columns.empty()});
  }
  std::ranges::stable_partition(tables_, &KnownTable::hides_columns);
}

const Redactor::KnownTable* Redactor::NamedIn(std::string_view text) const {
  const auto found = std::ranges::find_if(tables_, [&](const KnownTable& table) {
    return std::ranges::any_of(table.paths,
                               [&](const std::string& path) { return MentionsPath(text, path); });
  });
  return found == tables_.end() ? nullptr : &*found;
}

std::string Redactor::WithoutFolder(std::string text) const {
  return folder_.empty() ? text : ReplaceAll(std::move(text), folder_, "");
}

Error Redactor::Redact(const Error& error) const {
  if (error.kind() == ErrorKind::kViolation) return error;
  const std::string text = Str("{} {}", error.what(), error.hint());
  const KnownTable* table = NamedIn(text);
  const bool is_of_reader = error.kind() == ErrorKind::kBadInput ||
                            error.kind() == ErrorKind::kIo || error.kind() == ErrorKind::kInternal;
  const bool may_quote_hidden = table != nullptr ? table->hides_columns : is_of_reader;
  if (tables_.empty() || !may_quote_hidden)
    return {error.kind(), WithoutFolder(error.what()), error.advice()};
  return {error.kind(),
          Str("{} cannot be read in this way; the cause is withheld, since it may quote hidden "
              "columns",
              table != nullptr ? table->name : "a table"),
          Msg("the lake's owner can see it by running the query with `lakekey sql`")};
}

std::string Redactor::RedactWarning(std::string_view warning) const {
  const KnownTable* table = NamedIn(warning);
  if (tables_.empty() || (table != nullptr && !table->hides_columns))
    return WithoutFolder(std::string(warning));
  return Msg("reading {} gave a warning, whose text is withheld since it may quote hidden columns; "
             "the lake's owner can see it with `lakekey sql`",
             table != nullptr ? table->name : "a table")
      .text();
}

}  // namespace lakekey::query
