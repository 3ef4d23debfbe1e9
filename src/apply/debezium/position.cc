#include "apply/debezium/position.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/packing.h"
#include "keys/hash.h"

namespace lakekey::apply::debezium {
namespace {

// The bits of the first byte, from the lowest.
constexpr std::array kPositionFlags = {
    &Position::moves_row,     &Position::inherits, &Position::is_create,     &Position::is_delete,
    &Position::is_from_topic, &Position::may_omit, &Position::is_unconfirmed};

// Calls visit(number) for those that follow the first two bytes as varints.
template <typename AnyPosition, typename Visit>
void ForEachNumber(AnyPosition& position, const Visit& visit) {
  visit(position.server);
  visit(position.channel);
  for (auto& part : position.place) visit(part);
  visit(position.changed_ms);
  visit(position.sent_ms);
  visit(position.offset);
  visit(position.before);
  visit(position.after);
}

template <std::size_t kCount>
std::uint64_t HashNumbers(const std::array<std::uint64_t, kCount>& numbers) {
  return keys::HashBytes({reinterpret_cast<const char*>(numbers.data()), sizeof(numbers)});
}

[[noreturn]] void ThrowDamagedPosition() {
  throw Error(ErrorKind::kBadInput, "the hidden state has a damaged log position",
              "put _lakekey_state back from a backup, or apply all events to a new table");
}

}  // namespace

std::uint64_t Position::ChangeId() const {
  // A restarted connector may name another last commit for the same change.
  return log == Log::kPostgres ? place[postgres::kLsn] : HashNumbers(place);
}

std::uint64_t Position::Fingerprint() const {
  // Two reads are not one, although a blocking snapshot may repeat the first one's place.
  return HashNumbers(std::array<std::uint64_t, 6>{
      ChangeId(), server, before, after, static_cast<std::uint64_t>(kind),
      static_cast<std::uint64_t>(is_read() ? sent_ms : 0)});
}

// Both run for each event, and most of their time would go to calls.
[[gnu::flatten]] void AppendPosition(const Position& position, std::string& out) {
  unsigned flags = 0;
  for (std::size_t i = 0; i < kPositionFlags.size(); ++i)
    flags |= position.*kPositionFlags[i] ? 1U << i : 0;
  out += static_cast<char>(flags);
  out += static_cast<char>((static_cast<int>(position.log) * 16) + static_cast<int>(position.kind));
  ForEachNumber(position, [&](auto number) { AppendVarint(out, number); });
}

[[gnu::flatten]] Position ReadPosition(std::string_view bytes) {
  if (bytes.size() < 2) ThrowDamagedPosition();
  const auto flags = Load<std::uint8_t>(bytes.data());
  const auto kinds = Load<std::uint8_t>(&bytes[1]);
  Position position{.log = static_cast<Log>(kinds / 16), .kind = static_cast<Kind>(kinds % 16)};
  if (position.log > Log::kOracle || position.kind > Kind::kUnrecorded) ThrowDamagedPosition();
  for (std::size_t i = 0; i < kPositionFlags.size(); ++i)
    position.*kPositionFlags[i] = ((flags >> i) & 1) != 0;
  bytes.remove_prefix(2);
  ForEachNumber(position, [&]<typename Number>(Number& number) {
    const auto read = ReadVarint<std::uint64_t>(bytes);
    if (!read) ThrowDamagedPosition();
    number = static_cast<Number>(*read);
  });
  return position;
}

}  // namespace lakekey::apply::debezium
