#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "storage/descriptor.h"

namespace lakekey::serve {

/// One end of the socket between the server and a worker.
class Link {
 public:
  enum Kind : std::uint8_t {
    kWarm,    ///< A spare has started DuckDB.
    kClient,  ///< The server hands one over.
    kIdle,    ///< The worker's client has gone.
    kUser,    ///< The worker sends a name, and gets a User.
    kPassed,  ///< The worker sends a verdict, and gets it back when the client may hear it.
    kFailed,
  };

  struct Packet {
    Kind kind = kIdle;
    std::string bytes;
    std::unique_ptr<storage::Descriptor> client;
  };

  static std::pair<Link, Link> MakePair();

  int fd() const { return socket_->fd(); }
  void Close() { socket_.reset(); }

  /// Never waits. False if the other end has gone.
  bool Send(Kind kind, std::string_view bytes = "", int client = -1) const;
  /// Waits for a packet. Nothing if the other end has gone.
  std::optional<Packet> Receive() const;
  /// Sends, and returns the bytes of the reply. Throws if none comes.
  std::string Ask(Kind kind, std::string_view bytes) const;

 private:
  explicit Link(int fd) : socket_(std::make_unique<storage::Descriptor>(fd, "a socket")) {}

  std::unique_ptr<storage::Descriptor> socket_;
};

}  // namespace lakekey::serve
