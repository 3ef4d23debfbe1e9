#include "lakekey/message.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace lakekey {
namespace {

// Reads the format of Msg from its start to its end.
class MessageFormatter {
 public:
  MessageFormatter(std::string_view format, std::span<const Message> args)
      : rest_(format), args_(args) {}

  Message Format() {
    Message message = TakeUpTo("`");
    while (Skip("`")) {
      message += TakeMention();
      while (Skip(" ")) message += Message(" ") + TakeMention();
      Require(Skip("`"), "a message closes its backticks");
      message += TakeUpTo("`");
    }
    return message;
  }

 private:
  bool Skip(std::string_view start) {
    const bool is_there = rest_.starts_with(start);
    if (is_there) rest_.remove_prefix(start.size());
    return is_there;
  }

  Message TakeUpTo(std::string_view stops) {
    Message taken;
    while (!rest_.empty() && stops.find(rest_.front()) == std::string_view::npos) {
      if (Skip("{}")) {
        taken += args_[next_arg_++];
        continue;
      }
      taken += rest_.substr(0, 1);
      if (!Skip("{{") && !Skip("}}")) rest_.remove_prefix(1);
    }
    return taken;
  }

  // Reads one word into the mention's value, and returns the word as a shell takes it.
  std::string TakeValue(Mention& mention) {
    if (const std::string_view quote = rest_.substr(0, 1); quote == "'" || quote == "\"") {
      Skip(quote);
      mention.value = TakeUpTo(quote).text();
      Skip(quote);
      const std::string& value = *mention.value;
      return Str("{0}{1}{0}", quote, quote == "'" ? ReplaceAll(value, "'", "'\\''") : value);
    }
    mention.value = TakeUpTo(" `").text();
    // A path must not be taken for a flag.
    const bool is_like_flag = mention.name.empty() && mention.value->starts_with('-');
    return ShellWord((is_like_flag ? "./" : "") + *mention.value);
  }

  Message TakeMention() {
    Mention mention;
    std::string text;
    if (Skip("lakekey ")) {
      mention = {Mention::Kind::kCommand, TakeUpTo(" `").text()};
      while (rest_.size() > 1 && rest_[0] == ' ' && rest_[1] >= 'a' && rest_[1] <= 'z' && Skip(" "))
        mention.name += " " + TakeUpTo(" `").text();
      text = "lakekey " + mention.name;
    } else if (rest_.starts_with('-')) {
      text = mention.name = TakeUpTo(" `").text();
      if (!rest_.starts_with(" -") && Skip(" ")) text += " " + TakeValue(mention);
    } else {
      mention.kind = Mention::Kind::kArgument;
      text = TakeValue(mention);
    }
    return {std::move(text), std::move(mention)};
  }

  std::string_view rest_;
  std::span<const Message> args_;
  std::size_t next_arg_ = 0;
};

}  // namespace

Message::Message() = default;
Message::Message(const char* text) : text_(text) {}
Message::Message(std::string_view text) : text_(text) {}
Message::Message(std::string text) : text_(std::move(text)) {}

Message::Message(std::string text, Mention mention) : text_(std::move(text)) {
  mention.begin = 0;
  mention.end = text_.size();
  mentions_.push_back(std::move(mention));
}

const Mention* Message::Find(std::string_view name) const {
  const auto found = std::ranges::find(mentions_, name, &Mention::name);
  return found == mentions_.end() ? nullptr : &*found;
}

Message& Message::operator+=(const Message& more) {
  for (Mention mention : std::vector(more.mentions_)) {
    mention.begin += text_.size();
    mention.end += text_.size();
    mentions_.push_back(std::move(mention));
  }
  text_ += more.text_;
  return *this;
}

Message FormatMessage(std::string_view format, std::initializer_list<Message> args) {
  return MessageFormatter(format, args).Format();
}

Message ReplaceMentions(const Message& message, const MentionReplacer& replace) {
  const std::string& text = message.text();
  Message replaced;
  std::size_t done = 0;
  for (const Mention& mention : message.mentions()) {
    replaced += text.substr(done, mention.begin - done);
    replaced +=
        replace(mention, {text.substr(mention.begin, mention.end - mention.begin), mention});
    done = mention.end;
  }
  return replaced + text.substr(done);
}

}  // namespace lakekey
