#include "apps/server/pgwire/socket.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/error.h"

namespace lakekey::serve {
namespace {

bool IsLoopback(const sockaddr* address) {
  if (address->sa_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
  }
  return ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr) >> 24 ==
         IN_LOOPBACKNET;
}

template <typename Value>
void SetOption(int fd, int level, int name, const Value& value) {
  if (setsockopt(fd, level, name, &value, sizeof(value)) != 0) ThrowErrno("set up", "a socket");
}

int Listen(const ServeOptions& options) {
  const addrinfo wanted = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string host = options.host == "localhost" ? "127.0.0.1" : options.host;
  if (getaddrinfo(host.c_str(), std::to_string(options.port).c_str(), &wanted, &found) != 0) {
    throw Error(ErrorKind::kUsage, Str("{} is not an IP address", host),
                Msg("give `--host` one of this machine's addresses, or 0.0.0.0 for all"));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> address(found, freeaddrinfo);
  if (!IsLoopback(address->ai_addr) &&
      (!options.asks_for_passwords() || options.tls_certificate.empty())) {
    throw Error(ErrorKind::kUsage,
                Str("other machines can reach {}, so it needs a password and TLS", host),
                Msg("add `--users` or `--password-file`, `--tls-cert` and `--tls-key`, or leave "
                    "out `--host`"));
  }
  const storage::Descriptor listener(
      socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "a socket");
  SetOption(listener.fd(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (bind(listener.fd(), address->ai_addr, address->ai_addrlen) != 0 ||
      listen(listener.fd(), SOMAXCONN) != 0) {
    throw Error(ErrorKind::kIo,
                Str("cannot listen on {} port {}: {}", host, options.port, std::strerror(errno)),
                Msg("choose another `--port` or `--host`"));
  }
  return dup(listener.fd());
}

void CopyEndpoint(const sockaddr_storage& endpoint, __be16& port, __be32* address) {
  if (endpoint.ss_family == AF_INET6) {
    const auto& six = reinterpret_cast<const sockaddr_in6&>(endpoint);
    port = six.sin6_port;
    std::memcpy(address, &six.sin6_addr, sizeof(six.sin6_addr));
  } else {
    const auto& four = reinterpret_cast<const sockaddr_in&>(endpoint);
    port = four.sin_port;
    *address = four.sin_addr.s_addr;
  }
}

}  // namespace

Tls::Tls(const ServeOptions& options) : context_(SSL_CTX_new(TLS_server_method()), SSL_CTX_free) {
  SSL_CTX* context = context_.get();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(context, 0);
  // OpenSSL would ask the terminal for the pass phrase of an encrypted key.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(context, options.tls_certificate.c_str()) != 1 ||
      SSL_CTX_use_PrivateKey_file(context, options.tls_key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    const unsigned long error = ERR_peek_error();
    const char* reason = ERR_SYSTEM_ERROR(error) ? std::strerror(ERR_GET_REASON(error))
                                                 : ERR_reason_error_string(error);
    throw Error(ErrorKind::kBadInput,
                Str("cannot use the certificate {} with the key {}: {}", options.tls_certificate,
                    options.tls_key, reason != nullptr ? reason : "they are malformed"),
                "give PEM files that belong together, and a key without a pass phrase");
  }
}

std::string Tls::EndPoint() const {
  X509* certificate = SSL_CTX_get0_certificate(context_.get());
  int algorithm = NID_undef;
  X509_get_signature_info(certificate, &algorithm, nullptr, nullptr, nullptr);
  if (algorithm == NID_md5 || algorithm == NID_sha1) algorithm = NID_sha256;
  const EVP_MD* digest = EVP_get_digestbynid(algorithm);
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash = {};
  unsigned size = 0;
  if (digest != nullptr) X509_digest(certificate, digest, hash.data(), &size);
  return {hash.begin(), hash.begin() + size};
}

Socket::Socket(int fd, std::chrono::milliseconds idle_timeout) : fd_(fd) {
  const timeval timeout = {idle_timeout.count() / 1000, idle_timeout.count() % 1000 * 1000};
  SetOption(fd, SOL_SOCKET, SO_RCVTIMEO, timeout);
  SetOption(fd, SOL_SOCKET, SO_SNDTIMEO, timeout);
  SetOption(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
  SetOption(fd, IPPROTO_TCP, TCP_NODELAY, 1);
}

void Socket::StartTls(const Tls& tls) {
  tls_.reset(SSL_new(tls.context_.get()), SSL_free);
  if (!tls_ || SSL_set_fd(tls_.get(), fd_) != 1 || SSL_accept(tls_.get()) != 1)
    throw Disconnected();
}

bool Socket::IsClosedByPeer() const {
  pollfd closed = {.fd = fd_, .events = POLLRDHUP};
  return poll(&closed, 1, 0) > 0;
}

std::size_t Socket::Read(char* out, std::size_t most) {
  const ssize_t count =
      tls_ ? SSL_read(tls_.get(), out, static_cast<int>(most)) : recv(fd_, out, most, 0);
  if (count <= 0) throw Disconnected();
  return count;
}

void Socket::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const int most = static_cast<int>(std::min<std::size_t>(bytes.size(), 1 << 20));
    const ssize_t count = tls_ ? SSL_write(tls_.get(), bytes.data(), most)
                               : send(fd_, bytes.data(), most, MSG_NOSIGNAL);
    if (count <= 0) throw Disconnected();
    bytes.remove_prefix(count);
  }
}

Listener::Listener(const ServeOptions& options) : socket_(Listen(options), "a socket") {}

int Listener::port() const {
  // The port is at the same place in an IPv4 address.
  sockaddr_in6 address = {};
  socklen_t size = sizeof(address);
  getsockname(fd(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

std::string PeerAddress(int fd, bool as_network) {
  sockaddr_in6 peer = {};
  socklen_t size = sizeof(peer);
  if (getpeername(fd, reinterpret_cast<sockaddr*>(&peer), &size) != 0) return "";
  std::array<char, INET6_ADDRSTRLEN> text = {};
  const auto spell = [&](int family, const void* address) {
    inet_ntop(family, address, text.data(), text.size());
    return std::string(text.data());
  };
  if (peer.sin6_family == AF_INET) {
    return spell(AF_INET, &reinterpret_cast<const sockaddr_in&>(peer).sin_addr);
  }
  std::uint8_t* bytes = peer.sin6_addr.s6_addr;
  if (IN6_IS_ADDR_V4MAPPED(&peer.sin6_addr)) return spell(AF_INET, bytes + 12);
  if (as_network) std::memset(bytes + 8, 0, 8);
  return spell(AF_INET6, bytes);
}

// See sock_diag(7). The socket that is asked for has the peer's address as its source.
std::optional<uid_t> PeerUser(int fd) {
  sockaddr_storage ours = {};
  sockaddr_storage theirs = {};
  socklen_t size = sizeof(ours);
  if (getsockname(fd, reinterpret_cast<sockaddr*>(&ours), &size) != 0 ||
      getpeername(fd, reinterpret_cast<sockaddr*>(&theirs), &size) != 0) {
    return std::nullopt;
  }
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request = {};
  request.header = {.nlmsg_len = sizeof(request),
                    .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                    .nlmsg_flags = NLM_F_REQUEST};
  request.body.sdiag_family = static_cast<__u8>(ours.ss_family);
  request.body.sdiag_protocol = IPPROTO_TCP;
  inet_diag_sockid& id = request.body.id;
  CopyEndpoint(theirs, id.idiag_sport, id.idiag_src);
  CopyEndpoint(ours, id.idiag_dport, id.idiag_dst);
  id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

  const int opened = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  if (opened < 0) return std::nullopt;
  const storage::Descriptor kernel(opened, "a socket");
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } reply = {};
  if (send(kernel.fd(), &request, sizeof(request), 0) != sizeof(request) ||
      recv(kernel.fd(), &reply, sizeof(reply), 0) != sizeof(reply) ||
      reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    return std::nullopt;
  }
  // A closed socket is reported as root's, and one that is gone as any listener on its port.
  if (reply.body.idiag_inode == 0 || reply.body.idiag_state == TCP_LISTEN) return std::nullopt;
  return reply.body.idiag_uid;
}

}  // namespace lakekey::serve
