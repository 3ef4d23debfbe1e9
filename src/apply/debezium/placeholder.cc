#include "apply/debezium/placeholder.h"

#include <arrow/array/array_base.h>
#include <arrow/util/base64.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "types/text/json.h"

namespace lakekey::apply::debezium {
namespace {

std::string PlaceholderBytes(const std::string& configured) {
  if (configured.empty()) return "__debezium_unavailable_value";
  if (!configured.starts_with("hex:")) return configured;
  std::string bytes;
  for (std::size_t at = 4; at < configured.size(); at += 2) {
    const std::string_view pair = std::string_view(configured).substr(at, 2);
    std::uint8_t byte = 0;
    RefuseIf(std::from_chars(pair.begin(), pair.end(), byte, 16).ptr != pair.begin() + 2,
             "`--unavailable-value` starts with hex:, but is not pairs of hexadecimal digits",
             "give the connector's unavailable.value.placeholder");
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

// A version 3 UUID without a namespace, as Java makes them.
std::string UuidFromName(std::string_view name) {
  std::array<unsigned char, 16> digest = {};
  EVP_Digest(name.data(), name.size(), digest.data(), nullptr, EVP_md5(), nullptr);
  digest[6] = (digest[6] & 0x0f) | 0x30;
  digest[8] = (digest[8] & 0x3f) | 0x80;
  std::string uuid;
  for (std::size_t i = 0; i < digest.size(); ++i)
    uuid += Str("{}{:02x}", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", digest[i]);
  return uuid;
}

}  // namespace

Placeholder::Placeholder(const std::string& configured) {
  const std::string bytes = PlaceholderBytes(configured);
  const std::string text = types::JsonString(bytes);
  const std::string base64 = types::JsonString(arrow::util::base64_encode(bytes));
  const std::string numbers =
      Join(Map(bytes, [](char c) { return std::to_string(static_cast<signed char>(c)); }), ",");
  // An hstore is a map, or JSON in a string.
  const std::string hstore = Str("{{{0}:{0}}}", text);
  strings_ = {text, base64, types::JsonString(hstore),
              types::JsonString(Str("{{{0}: {0}}}", text))};
  containers_ = {hstore, Str("[{}]", text), Str("[{}]", base64), Str("[{}]", numbers),
                 Str("[\"{}\"]", UuidFromName(bytes))};
  shortest_ = std::min<std::size_t>(text.size(), numbers.size() + 2);
  // There is room for space between the elements.
  longest_ = (numbers.size() * 4) + 100;
}

bool Placeholder::IsSpelling(std::string_view json) const {
  if (json.front() == '"') return Contains(strings_, json);
  if (json.front() != '[' && json.front() != '{') return false;
  types::StringsBuilder compact;
  types::PutCompactJson(json, compact);
  compact.EndValue();
  return Contains(containers_, types::Strings(*compact.Finish())[0]);
}

}  // namespace lakekey::apply::debezium
