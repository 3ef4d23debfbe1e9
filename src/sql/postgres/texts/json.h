#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

/// DuckDB holds a json as its own text, and a jsonb as the text that Postgres prints for it. So
/// every part of a jsonb's text is a jsonb too.
namespace lakekey::sql::postgres::json {

inline constexpr int kMaxDepth = 1000;

/// In the order in which jsonb sorts them.
enum class Kind : std::uint8_t { kNull, kString, kNumber, kBoolean, kArray, kObject };

/// A value in a text, which it borrows.
struct Node {
  std::string_view text;  ///< Without the blanks around it.
  std::string key;        ///< Of an object's member.
  std::vector<Node> children;

  Kind kind() const;
  bool is_scalar() const { return kind() < Kind::kArray; }
  /// A string without its quotes and escapes, and any other value as it is.
  std::string Content() const;
  /// What jsonb orders an object's members by.
  std::pair<std::size_t, std::string_view> rank() const { return {key.size(), key}; }
};

/// The type json takes escapes that stand for no text, such as \u0000. Most of its functions do
/// not.
enum class Escapes : std::uint8_t { kAny, kOnlyText };

/// Checks the whole text, and keeps that many levels of children. A mistake is a PgError. JSON
/// libraries round numbers and drop repeated keys, both of which Postgres shows.
Node Parse(std::string_view text, int levels, Escapes escapes = Escapes::kOnlyText);

/// The JSON string with that content, escaped as Postgres does it.
std::string StringOf(std::string_view content);
/// The text of the jsonb that a json stands for.
std::string ToJsonb(std::string_view text);
/// Orders an object's members as jsonb does, and keeps the last of those with one key.
void SortMembers(std::vector<Node>& members);
/// The text of a jsonb array or object, from the texts of its children.
std::string Assemble(Kind kind, const std::vector<Node>& children);

/// The number that a step of a path stands for in an array.
std::optional<std::int32_t> ReadIndex(std::string_view step);

/// As jsonb_typeof names it.
std::string_view NameOf(Kind kind);

}  // namespace lakekey::sql::postgres::json
