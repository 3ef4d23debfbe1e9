#include "apps/server/pgwire/link.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "base/error.h"
#include "base/packing.h"

namespace lakekey::serve {
namespace {

// A message of sendmsg(2), with room for one descriptor.
struct Envelope {
  Envelope(char* bytes, std::size_t size) : body{bytes, size} {}

  iovec body;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control = {};
  msghdr header = {.msg_iov = &body,
                   .msg_iovlen = 1,
                   .msg_control = control.data(),
                   .msg_controllen = control.size()};
};

}  // namespace

std::pair<Link, Link> Link::MakePair() {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    ThrowErrno("open", "a socket");
  return {Link(ends[0]), Link(ends[1])};
}

bool Link::Send(Kind kind, std::string_view bytes, int client) const {
  std::string packet(1, static_cast<char>(kind));
  packet += bytes;
  Envelope envelope(packet.data(), packet.size());
  if (client < 0) {
    envelope.header.msg_controllen = 0;
  } else {
    auto* rights = reinterpret_cast<cmsghdr*>(envelope.control.data());
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    Store(CMSG_DATA(rights), client);
  }
  return sendmsg(fd(), &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL) == std::ssize(packet);
}

std::optional<Link::Packet> Link::Receive() const {
  std::array<char, 1 << 16> bytes;
  Envelope envelope(bytes.data(), bytes.size());
  ssize_t size = 0;
  while ((size = recvmsg(fd(), &envelope.header, MSG_CMSG_CLOEXEC)) < 0 && errno == EINTR) {
  }
  if (size <= 0 || (envelope.header.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) != 0) return std::nullopt;
  Packet packet{static_cast<Kind>(bytes[0]), {bytes.data() + 1, bytes.data() + size}};
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header)) {
    packet.client = std::make_unique<storage::Descriptor>(Load<int>(CMSG_DATA(rights)), "a client");
  }
  return packet;
}

std::string Link::Ask(Kind kind, std::string_view bytes) const {
  std::optional<Packet> reply = Send(kind, bytes) ? Receive() : std::nullopt;
  if (!reply || reply->kind != kind) throw Error(ErrorKind::kIo, "the server is shutting down");
  return std::move(reply->bytes);
}

}  // namespace lakekey::serve
