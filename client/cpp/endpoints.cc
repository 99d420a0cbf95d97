#include "client/cpp/endpoints.h"

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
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

// Gives the error of getaddrinfo.
int AddEndpoints(const Address& address, Endpoints& endpoints) {
  if (address.is_unix()) {
    endpoints.emplace(address.ToString(), "");
    return 0;
  }
  const HostAddresses host(address);
  for (const addrinfo* each = host.first.get(); each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> ip = {};
    if (getnameinfo(each->ai_addr, each->ai_addrlen, ip.data(), ip.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      endpoints.emplace(Address{ip.data(), address.port, ""}.ToString(), address.host);
    }
  }
  return host.error;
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

absl::StatusOr<std::vector<Address>> ParseAddresses(const std::string& list) {
  std::vector<Address> addresses;
  for (const absl::string_view text : absl::StrSplit(list, ',')) {
    OPSERVE_ASSIGN_OR_RETURN(addresses.emplace_back(),
                             ParseAddress(StdView(absl::StripAsciiWhitespace(text))));
  }
  return addresses;
}

Endpoints EndpointsOf(const std::vector<Address>& addresses) {
  Endpoints endpoints;
  for (const Address& address : addresses) {
    if (AddEndpoints(address, endpoints) != 0) endpoints.emplace(address.ToString(), address.host);
  }
  return endpoints;
}

Endpoints EndpointsNow(const std::vector<Address>& addresses, const Endpoints& before) {
  Endpoints endpoints;
  for (const Address& address : addresses) {
    const int error = AddEndpoints(address, endpoints);
    if (error == 0 || error == EAI_NONAME) continue;
    for (const auto& each : before) {
      if (each.second == address.host) endpoints.insert(each);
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

bool ResolvesToThisMachine(const Address& address) {
  return address.LeadsToThisMachine() ||
         std::ranges::all_of(EndpointsOf({address}), [](const Endpoints::value_type& each) {
           const absl::StatusOr<Address> resolved = ParseAddress(each.first);
           return resolved.ok() && resolved->LeadsToThisMachine();
         });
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
