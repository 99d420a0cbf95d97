#include "core/text/address.h"

#include <arpa/inet.h>
#include <sys/un.h>

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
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

bool Address::LeadsToThisMachine() const {
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET6, host.substr(0, host.find('%')).c_str(), &v6) == 1) {
    if (!IN6_IS_ADDR_V4MAPPED(&v6))
      return IN6_IS_ADDR_LOOPBACK(&v6) || IN6_IS_ADDR_UNSPECIFIED(&v6);
    v4.s_addr = v6.s6_addr32[3];
  } else if (inet_aton(host.c_str(), &v4) == 0) {
    const std::string name = "." + absl::AsciiStrToLower(host);
    return is_unix() || name.ends_with(".localhost") || name.ends_with(".localhost.");
  }
  return v4.s_addr == INADDR_ANY || ntohl(v4.s_addr) >> 24U == IN_LOOPBACKNET;
}

std::string Address::ToString() const {
  if (is_unix()) return "unix:" + unix_path;
  return host.find(':') == std::string::npos ? Cat(host, ":", port) : Cat("[", host, "]:", port);
}

std::string GrpcTarget(const Address& address) {
  const std::string_view plain = address.is_unix() ? "-._:/" : "-._:[]";
  std::string target;
  for (const char letter : address.ToString()) {
    const bool begins_authority = letter == '/' && target == "unix:/";
    if (!begins_authority &&
        (absl::ascii_isalnum(letter) || plain.find(letter) != std::string_view::npos)) {
      target += letter;
    } else {
      absl::StrAppend(&target, "%", absl::Hex(static_cast<uint8_t>(letter), absl::kZeroPad2));
    }
  }
  return target;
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
