#include "sql/postgres/texts/json.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "sql/postgres/error.h"
#include "sql/postgres/numbers/numeric.h"
#include "sql/postgres/texts/characters.h"
#include "sql/utf8.h"

namespace lakekey::sql::postgres::json {
namespace {

constexpr std::string_view kEscapeLetters = "\"\\bfnrt";
constexpr std::string_view kEscapedCharacters = "\"\\\b\f\n\r\t";

bool IsPlain(char c) { return static_cast<unsigned char>(c) >= ' ' && c != '"' && c != '\\'; }

class Reader {
 public:
  Reader(std::string_view text, Escapes escapes) : text_(text), escapes_(escapes) {}

  Node Document(int levels) {
    Node root = Value(levels, 0);
    SkipBlanks();
    if (at_ < text_.size()) Fail();
    return root;
  }

  // Reads the string that starts here, and appends its content if `out` is given.
  void String(std::string* out) {
    if (!Take('"')) Fail();
    while (!Take('"')) {
      if (Take('\\')) {
        const char32_t c = Escape();
        if (out != nullptr) AppendUtf8(c, *out);
        continue;
      }
      const std::size_t begin = at_;
      while (IsPlain(Peek())) ++at_;
      if (at_ == begin) Fail();
      if (out != nullptr) *out += text_.substr(begin, at_ - begin);
    }
  }

 private:
  [[noreturn]] void Fail() const {
    throw PgError(PgError::kBadText, "invalid input syntax for type json",
                  Str("the mistake is at byte {}", at_ + 1));
  }

  char Peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }

  bool Take(char c) {
    if (Peek() != c) return false;
    ++at_;
    return true;
  }

  bool TakeWord(std::string_view word) {
    if (!text_.substr(at_).starts_with(word)) return false;
    at_ += word.size();
    return true;
  }

  void SkipBlanks() {
    while (Peek() == ' ' || Peek() == '\n' || Peek() == '\t' || Peek() == '\r') ++at_;
  }

  bool TakeSign(char c) {
    SkipBlanks();
    return Take(c);
  }

  char32_t FourDigits() {
    char32_t code = 0;
    for (int i = 0; i < 4; ++i, ++at_) {
      if (HexValue(Peek()) < 0) Fail();
      code = (16 * code) + HexValue(Peek());
    }
    return code;
  }

  char32_t Escape() {
    if (Take('/')) return '/';
    if (!Take('u')) {
      const std::size_t which = kEscapeLetters.find(Peek());
      if (which == std::string_view::npos) Fail();
      ++at_;
      return kEscapedCharacters[which];
    }
    const char32_t code = FourDigits();
    if (escapes_ == Escapes::kAny) return code;
    if (code == 0) {
      throw PgError("22P05", "unsupported Unicode escape sequence",
                    std::string("\\u0000 cannot be converted to text"));
    }
    if (!IsSurrogate(code)) return code;
    constexpr char32_t kFirstLow = 0xDC00;
    if (code >= kFirstLow || !TakeWord("\\u")) Fail();
    const char32_t low = FourDigits();
    if (!IsSurrogate(low) || low < kFirstLow) Fail();
    return 0x10000 + ((code & 0x3FFU) << 10U) + (low & 0x3FFU);
  }

  void Digits() {
    if (!IsDigit(Peek())) Fail();
    while (IsDigit(Peek())) ++at_;
  }

  void Number() {
    Take('-');
    if (!Take('0')) Digits();
    if (Take('.')) Digits();
    if (!Take('e') && !Take('E')) return;
    if (!Take('+')) Take('-');
    Digits();
  }

  void Children(Node& parent, char end, int levels, int depth) {
    if (depth >= kMaxDepth) {
      throw PgError(PgError::kTooComplex, Str("JSON is nested over {} deep", Grouped(kMaxDepth)));
    }
    if (TakeSign(end)) return;
    do {
      std::string key;
      if (end == '}') {
        SkipBlanks();
        String(levels > 0 ? &key : nullptr);
        if (!TakeSign(':')) Fail();
      }
      Node child = Value(levels - 1, depth + 1);
      if (levels > 0) parent.children.emplace_back(std::move(child)).key = std::move(key);
    } while (TakeSign(','));
    if (!Take(end)) Fail();
  }

  Node Value(int levels, int depth) {
    SkipBlanks();
    Node node;
    const std::size_t begin = at_;
    if (Peek() == '"') {
      String(nullptr);
    } else if (Take('{') || Take('[')) {
      Children(node, text_[begin] == '{' ? '}' : ']', levels, depth);
    } else if (!TakeWord("true") && !TakeWord("false") && !TakeWord("null")) {
      Number();
    }
    node.text = text_.substr(begin, at_ - begin);
    return node;
  }

  std::string_view text_;
  Escapes escapes_;
  std::size_t at_ = 0;
};

template <typename Children, typename Append>
void AppendContainer(std::string& out, Kind kind, Children& children, const Append& append) {
  out += kind == Kind::kObject ? '{' : '[';
  for (auto& child : children) {
    if (&child != children.data()) out += ", ";
    if (kind == Kind::kObject) out.append(StringOf(child.key)).append(": ");
    append(child);
  }
  out += kind == Kind::kObject ? '}' : ']';
  RequireFitsValue(std::ssize(out));
}

void AppendJsonb(std::string& out, Node& node) {
  const Kind kind = node.kind();
  if (kind == Kind::kNumber) {
    Numeric::Parse(node.text).AppendText(out);
  } else if (kind == Kind::kString) {
    out += StringOf(node.Content());
  } else if (node.is_scalar()) {
    out += node.text;
  } else {
    if (kind == Kind::kObject) SortMembers(node.children);
    AppendContainer(out, kind, node.children, [&](Node& child) { AppendJsonb(out, child); });
  }
}

}  // namespace

Kind Node::kind() const {
  switch (text.front()) {
    case 'n':
      return Kind::kNull;
    case '"':
      return Kind::kString;
    case 't':
    case 'f':
      return Kind::kBoolean;
    case '[':
      return Kind::kArray;
    case '{':
      return Kind::kObject;
    default:
      return Kind::kNumber;
  }
}

std::string Node::Content() const {
  if (kind() != Kind::kString) return std::string(text);
  std::string content;
  Reader(text, Escapes::kOnlyText).String(&content);
  return content;
}

Node Parse(std::string_view text, int levels, Escapes escapes) {
  return Reader(text, escapes).Document(levels);
}

std::string StringOf(std::string_view content) {
  std::string text = "\"";
  for (const char c : content) {
    if (IsPlain(c)) {
      text += c;
    } else if (const auto which = kEscapedCharacters.find(c); which != std::string_view::npos) {
      text += {'\\', kEscapeLetters[which]};
    } else {
      text += Str("\\u{:04x}", static_cast<int>(c));
    }
  }
  return text += '"';
}

std::string ToJsonb(std::string_view text) {
  Node root = Parse(text, kMaxDepth);
  std::string jsonb;
  AppendJsonb(jsonb, root);
  return jsonb;
}

void SortMembers(std::vector<Node>& members) {
  std::ranges::reverse(members);
  std::ranges::stable_sort(members, {}, &Node::rank);
  members.erase(std::ranges::unique(members, {}, &Node::key).begin(), members.end());
}

std::string Assemble(Kind kind, const std::vector<Node>& children) {
  std::string text;
  AppendContainer(text, kind, children, [&](const Node& child) { text += child.text; });
  return text;
}

std::optional<std::int32_t> ReadIndex(std::string_view step) {
  while (!step.empty() && IsBlank(step.front())) step.remove_prefix(1);
  if (step.starts_with('+') && !step.starts_with("+-")) step.remove_prefix(1);
  return ParseWhole<std::int32_t>(step);
}

std::string_view NameOf(Kind kind) {
  constexpr auto kNames = std::array{"null", "string", "number", "boolean", "array", "object"};
  return kNames[static_cast<std::size_t>(kind)];
}

}  // namespace lakekey::sql::postgres::json
