#include "server/grpc/listen_check.h"

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <memory>
#include <system_error>

#include "core/status.h"
#include "core/text/text.h"

namespace opserve {
namespace {

using SocketAction = int (*)(int, const sockaddr*, socklen_t);

// Binds or connects a new socket, closes it, and returns errno or 0.
int TryOnce(SocketAction action, const sockaddr* address, socklen_t size) {
  const int socket_fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (socket_fd < 0) return errno;
  const int on = 1;
  setsockopt(socket_fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  const int error = action(socket_fd, address, size) == 0 ? 0 : errno;
  close(socket_fd);
  return error;
}

absl::Status FromErrno(int error) {
  if (error == 0) return absl::OkStatus();
  return absl::UnavailableError(error == EADDRINUSE ? "the address is already in use"
                                                    : std::generic_category().message(error));
}

absl::Status CheckUnix(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  std::error_code ignored;
  const std::filesystem::file_status existing = std::filesystem::symlink_status(path, ignored);
  if (is_socket(existing)) {
    // A refusal means that its server is gone, and gRPC replaces it.
    const int error = TryOnce(connect, generic, sizeof(address));
    return FromErrno(error == ECONNREFUSED ? 0 : EADDRINUSE);
  }
  if (exists(existing)) return absl::UnavailableError("a file that is not a socket is there");
  const int error = TryOnce(bind, generic, sizeof(address));
  if (error == 0) unlink(path.c_str());
  return FromErrno(error);
}

// Like gRPC, it is enough that one of a name's addresses works; but none may be taken.
absl::Status CheckTcp(const Address& address) {
  OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<const addrinfo> found, LookUp(address));
  int result = EADDRNOTAVAIL;
  for (const addrinfo* entry = found.get(); entry != nullptr; entry = entry->ai_next) {
    const int error = TryOnce(bind, entry->ai_addr, entry->ai_addrlen);
    if (error == EADDRINUSE) return FromErrno(error);
    // gRPC falls back from "[::]" to IPv4 on a machine without IPv6.
    if (result != 0) result = error == EAFNOSUPPORT && address.host == "::" ? 0 : error;
  }
  return FromErrno(result);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const addrinfo>> LookUp(const Address& address) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(address.host.c_str(), Cat(address.port).c_str(), &hints, &found)) {
    return absl::UnavailableError(gai_strerror(error));
  }
  return std::shared_ptr<const addrinfo>(found, freeaddrinfo);
}

absl::Status CheckCanListen(const Address& address) {
  return WithContext(Cat("cannot listen on ", Printable(address.ToString())),
                     address.is_unix() ? CheckUnix(address.unix_path) : CheckTcp(address));
}

}  // namespace opserve
