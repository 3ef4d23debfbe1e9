#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lakekey {

/// A command, an argument or an option that a message names. Mentions with only a space between
/// them belong to one call.
struct Mention {
  enum class Kind : std::uint8_t { kCommand, kArgument, kOption };

  Kind kind = Kind::kOption;
  std::string name;                  ///< "table restore" or "--null-keys". An argument has none.
  std::optional<std::string> value;  ///< Without the shell's quotes.
  std::size_t begin = 0;             ///< Where the message's text spells it.
  std::size_t end = 0;
};

/// Text for a person, as a shell would spell it, with each command and option in it as data. A
/// program that has other names for them can put those in, and never has to search the text.
class Message {
 public:
  Message();
  // Plain text mentions nothing, whatever it holds.
  // NOLINTBEGIN(google-explicit-constructor)
  Message(const char* text);
  Message(std::string_view text);
  Message(std::string text);
  // NOLINTEND(google-explicit-constructor)
  /// A message that is one mention.
  Message(std::string text, Mention mention);

  const std::string& text() const { return text_; }
  const std::vector<Mention>& mentions() const { return mentions_; }
  bool empty() const { return text_.empty(); }
  /// The first mention of a command or an option, or null.
  const Mention* Find(std::string_view name) const;

  Message& operator+=(const Message& more);
  friend Message operator+(Message start, const Message& more) {
    start += more;
    return start;
  }

 private:
  std::string text_;
  std::vector<Mention> mentions_;
};

}  // namespace lakekey
