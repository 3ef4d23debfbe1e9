#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "apps/server/pgwire/wire.h"

namespace lakekey::serve {

/// Thrown when the client has gone, or has been silent for too long.
struct Disconnected {};

/// Messages to and from one client.
class Channel {
 public:
  virtual ~Channel() = default;

  /// A longer body is a PgError, after which nothing more can be read.
  Message Receive(std::size_t max_bytes);
  /// The body of a message that has no type, as the first ones have not.
  std::string ReceiveBody(std::size_t max_bytes);
  /// Whether bytes have come that nothing has asked for yet.
  bool has_unread() const { return used_ < incoming_.size(); }

  /// The message may be held back until Flush.
  void Send(const Message& message);
  void Flush();

  /// Writes all of the bytes at once.
  virtual void Write(std::string_view bytes) = 0;

 protected:
  /// Waits for at least one byte.
  virtual std::size_t Read(char* out, std::size_t most) = 0;

 private:
  std::string Take(std::size_t count);

  std::string incoming_;
  std::size_t used_ = 0;
  std::string outgoing_;
};

}  // namespace lakekey::serve
