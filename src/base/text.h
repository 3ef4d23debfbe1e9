#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakekey/message.h"

namespace lakekey {

/// Character classes of ASCII only, whatever the locale.
inline bool IsDigit(char c) { return c >= '0' && c <= '9'; }
inline bool IsLetter(char32_t c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

/// Lower case in ASCII only, as column names and SQL words are compared.
std::string Lower(std::string_view text);
bool EqualsIgnoreCase(std::string_view a, std::string_view b);
std::string_view Trim(std::string_view text);
std::string Join(std::span<const std::string> items, std::string_view separator = ", ");
/// `text` with each `from`, which is not empty, replaced by `to`.
std::string ReplaceAll(std::string text, std::string_view from, std::string_view to);

/// Splits at the commas that are outside quotes and brackets, and trims the items.
std::vector<std::string> SplitList(std::string_view list);

/// Splits at the dots that are outside any of `quotes`, and trims and unquotes the parts.
std::vector<std::string> SplitName(std::string_view name, std::string_view quotes);

/// Takes the quotes off "name", `name` or 'text', and undoubles those inside.
std::string Unquote(std::string_view text);
/// Puts `quote` around the text and doubles it inside, as SQL and CSV do.
std::string Quote(std::string_view text, char quote);
/// The text as one word of a POSIX shell command, for hints that people paste.
std::string ShellWord(std::string_view text);
/// The text with its C0 and C1 controls escaped, apart from those in `kept`, so that it cannot
/// steer a terminal. The escapes are valid in JSON strings.
std::string Printable(std::string_view text, std::string_view kept = "\n");

/// The position of a column: by exact name, or else the only one that differs just in case.
std::optional<std::size_t> FindName(std::span<const std::string> names, std::string_view name);
/// Whether FindName finds every one of `wanted`.
bool HasNames(std::span<const std::string> names, std::span<const std::string> wanted);
/// Whether two names, either of which may be quoted, differ at most in case.
bool IsSameName(std::string_view a, std::string_view b);
/// Whether some SQL, or a list of names, has the name as a word in any case.
bool MayMention(std::string_view text, const std::string& name);
/// As FindName, but a miss is an error that names `where` and suggests the nearest column.
std::size_t RequireName(std::span<const std::string> names, std::string_view name,
                        const Message& where);
/// The name that a typo most likely meant, by edit distance, if any is close.
std::optional<std::string> NearestName(std::span<const std::string> names, std::string_view name);

/// With thousands separators: "1,234,567".
std::string Grouped(std::int64_t number);
/// "1 row", "1,200 rows".
std::string Counted(std::int64_t number, std::string_view noun);
/// "1.4 GB".
std::string ByteSize(std::int64_t bytes);

/// A random version 4 UUID, as text.
std::string NewUuid();

}  // namespace lakekey
