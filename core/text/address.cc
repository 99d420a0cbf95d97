#include "core/text/address.h"

#include <arpa/inet.h>
#include <sys/un.h>

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve {
namespace {

absl::StatusOr<Address> ParseUnixPath(std::string_view path) {
  if (path.starts_with("//")) path.remove_prefix(2);
  constexpr size_t kLongestPath = sizeof(sockaddr_un::sun_path) - 1;
  if (path.empty() || path.size() > kLongestPath) {
    return InvalidArgument("the socket path ", Quote(path), " must have 1 to ", kLongestPath,
                           " bytes");
  }
  return Address{.host = "", .unix_path = std::string(path)};
}

}  // namespace

bool Address::IsLocal() const {
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24U == IN_LOOPBACKNET;
  if (inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return is_unix() || host == "localhost";
}

std::string Address::ToString() const {
  if (is_unix()) return "unix:" + unix_path;
  return host.find(':') == std::string::npos ? Cat(host, ":", port) : Cat("[", host, "]:", port);
}

absl::StatusOr<Address> ParseAddress(std::string_view text) {
  constexpr std::string_view kUnix = "unix:";
  if (text.starts_with(kUnix)) return ParseUnixPath(text.substr(kUnix.size()));

  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (is_bracketed) host = host.substr(1, host.size() - 2);
  const auto is_host_letter = [is_bracketed](char letter) {
    const std::string_view others = is_bracketed ? ":.%" : "-._";
    return absl::ascii_isalnum(letter) || others.find(letter) != std::string_view::npos;
  };
  uint32_t port = 0;
  if (colon == std::string_view::npos || host.empty() ||
      !std::ranges::all_of(host, is_host_letter) ||
      !absl::SimpleAtoi(AbslView(text.substr(colon + 1)), &port) ||
      port > std::numeric_limits<uint16_t>::max()) {
    return InvalidArgument(Quote(text),
                           " is not an address; write HOST:PORT, [IPV6]:PORT or unix:PATH");
  }
  return Address{std::string(host), static_cast<uint16_t>(port), ""};
}

}  // namespace opserve
