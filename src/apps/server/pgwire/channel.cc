#include "apps/server/pgwire/channel.h"

#include <array>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace lakekey::serve {
namespace {

constexpr std::size_t kBufferBytes = 1 << 16;

}  // namespace

std::string Channel::Take(std::size_t count) {
  while (incoming_.size() - used_ < count) {
    incoming_.erase(0, std::exchange(used_, 0));
    std::array<char, kBufferBytes> bytes;
    incoming_.append(bytes.data(), Read(bytes.data(), bytes.size()));
  }
  return incoming_.substr(std::exchange(used_, used_ + count), count);
}

std::string Channel::ReceiveBody(std::size_t max_bytes) {
  const auto length = MessageReader(Take(4)).Int<std::uint32_t>();
  if (length < 4) throw PgError(PgError::kProtocol, "a message has an impossible length");
  if (length - 4 > max_bytes) {
    throw PgError(PgError::kLimit,
                  Str("a message has {} bytes, and may have {}", Grouped(length),
                      Grouped(static_cast<std::int64_t>(max_bytes))),
                  "put long lists of values in a table of the lake, and join to it");
  }
  return Take(length - 4);
}

Message Channel::Receive(std::size_t max_bytes) {
  const char type = Take(1)[0];
  return {type, ReceiveBody(max_bytes)};
}

void Channel::Send(const Message& message) {
  outgoing_ += message.type;
  AppendBigEndian<std::uint32_t>(outgoing_, message.body.size() + 4);
  outgoing_ += message.body;
  if (outgoing_.size() >= kBufferBytes) Flush();
}

void Channel::Flush() {
  if (!outgoing_.empty()) Write(outgoing_);
  outgoing_.clear();
}

}  // namespace lakekey::serve
