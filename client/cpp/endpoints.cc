#include "client/cpp/endpoints.h"

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <set>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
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

bool IsRefused(const sockaddr* address, socklen_t size, std::chrono::milliseconds patience) {
  const int socket_fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (socket_fd < 0) return false;
  const timeval timeout = absl::ToTimeval(absl::FromChrono(patience));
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

std::future<Endpoints> LookUpAgain(std::vector<Address> addresses, Endpoints before) {
  std::packaged_task task(
      [addresses = std::move(addresses), before = std::move(before), has_proxy = HasProxy()] {
        Endpoints endpoints;
        for (const Address& address : addresses) {
          const int error = AddEndpoints(address, endpoints);
          const bool proxy_may_know_it = has_proxy && before.contains(address.ToString());
          if (error == 0 || (error == EAI_NONAME && !proxy_may_know_it)) continue;
          for (const auto& each : before) {
            if (each.second == address.host) endpoints.insert(each);
          }
        }
        return endpoints;
      });
  std::future<Endpoints> answer = task.get_future();
  std::thread(std::move(task)).detach();
  return answer;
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

bool HasProxy() {
  return std::ranges::any_of(std::array{"grpc_proxy", "https_proxy", "http_proxy"},
                             [](const char* name) { return std::getenv(name) != nullptr; });
}

bool ResolvesToThisMachine(const Address& address) {
  if (address.LeadsToThisMachine()) return true;
  std::future<Endpoints> lookup = LookUpAgain({address}, {});
  if (lookup.wait_for(std::chrono::seconds(1)) != std::future_status::ready) return false;
  const Endpoints endpoints = lookup.get();
  return !endpoints.empty() && std::ranges::all_of(endpoints, [](const auto& each) {
    const absl::StatusOr<Address> resolved = ParseAddress(each.first);
    return resolved.ok() && resolved->LeadsToThisMachine();
  });
}

bool NothingListensAt(const std::string& endpoint, std::chrono::milliseconds patience) {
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
