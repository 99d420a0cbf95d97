#include "client/cpp/endpoints.h"

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "core/text/address.h"
#include "core/text/text.h"

namespace opserve {
namespace {

struct HostAddresses {
  explicit HostAddresses(const Address& address) {
    addrinfo hints = {};
    hints.ai_socktype = SOCK_STREAM;
    addrinfo* found = nullptr;
    error = getaddrinfo(address.host.c_str(), Cat(address.port).c_str(), &hints, &found);
    first.reset(found);
  }

  int error = 0;
  std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> first = {nullptr, freeaddrinfo};
};

void AddEndpoints(const Address& address, const HostAddresses& host, Endpoints& endpoints) {
  if (host.error != 0) endpoints.emplace(address.ToString(), address.host);
  for (const addrinfo* each = host.first.get(); each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> ip = {};
    if (getnameinfo(each->ai_addr, each->ai_addrlen, ip.data(), ip.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      endpoints.emplace(Address{ip.data(), address.port, ""}.ToString(), address.host);
    }
  }
}

bool IsRefused(const sockaddr* address, socklen_t size, std::chrono::seconds patience) {
  const int socket_fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (socket_fd < 0) return false;
  const timeval timeout = {.tv_sec = patience.count(), .tv_usec = 0};
  setsockopt(socket_fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
  const int error = connect(socket_fd, address, size) == 0 ? 0 : errno;
  close(socket_fd);
  return error == ECONNREFUSED || error == ENOENT;
}

}  // namespace

absl::StatusOr<Endpoints> EndpointsOf(const std::string& addresses) {
  Endpoints endpoints;
  for (const absl::string_view text : absl::StrSplit(addresses, ',')) {
    OPSERVE_ASSIGN_OR_RETURN(const Address address,
                             ParseAddress(StdView(absl::StripAsciiWhitespace(text))));
    if (address.is_unix()) {
      endpoints.emplace(address.ToString(), "");
    } else {
      AddEndpoints(address, HostAddresses(address), endpoints);
    }
  }
  return endpoints;
}

Endpoints OncePerServer(Endpoints endpoints, const std::string& home) {
  const auto is_like_home = [&](const std::string& endpoint) {
    return endpoint.starts_with('[') == home.starts_with('[');
  };
  std::set<std::string> names;
  for (const auto& [endpoint, name] : endpoints) {
    if (is_like_home(endpoint)) names.insert(name);
  }
  std::erase_if(endpoints, [&](const Endpoints::value_type& each) {
    return !is_like_home(each.first) && names.contains(each.second);
  });
  return endpoints;
}

bool HasLeftItsName(const Endpoints::value_type& endpoint) {
  absl::StatusOr<Address> named = ParseAddress(endpoint.first);
  if (!named.ok() || named->is_unix()) return false;
  named->host = endpoint.second;
  const HostAddresses host(*named);
  if (host.error != 0) return host.error == EAI_NONAME;
  Endpoints listed;
  AddEndpoints(*named, host, listed);
  return !listed.contains(endpoint.first);
}

bool NothingListensAt(const std::string& endpoint, std::chrono::seconds patience) {
  const absl::StatusOr<Address> address = ParseAddress(endpoint);
  if (!address.ok()) return false;
  if (address->is_unix()) {
    sockaddr_un path{.sun_family = AF_UNIX, .sun_path = {}};
    address->unix_path.copy(path.sun_path, sizeof(path.sun_path) - 1);
    return IsRefused(reinterpret_cast<const sockaddr*>(&path), sizeof(path), patience);
  }
  const HostAddresses host(*address);
  return host.error == 0 && IsRefused(host.first->ai_addr, host.first->ai_addrlen, patience);
}

}  // namespace opserve
