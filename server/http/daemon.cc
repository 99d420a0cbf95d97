#include "server/http/daemon.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <cstddef>

#include "core/exec/cancellation.h"
#include "core/status.h"
#include "server/grpc/listen_check.h"

namespace opserve {
namespace {

absl::StatusOr<Descriptor> ListenAt(const addrinfo& place) {
  OPSERVE_ASSIGN_OR_RETURN(
      Descriptor listener,
      Descriptor::From(socket(place.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                       "make a socket"));
  const int on = 1;
  setsockopt(listener.number(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  if (bind(listener.number(), place.ai_addr, place.ai_addrlen) != 0 ||
      listen(listener.number(), SOMAXCONN) != 0) {
    return SystemFailure("listen");
  }
  return listener;
}

// Takes the first of a name's addresses that works, those of IPv4 before the others.
absl::StatusOr<Descriptor> ListenAt(const Address& address) {
  OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<const addrinfo> found, LookUp(address));
  absl::StatusOr<Descriptor> listener = absl::UnavailableError("the name has no address");
  for (const int family : {AF_INET, AF_INET6}) {
    for (const addrinfo* place = found.get(); place != nullptr; place = place->ai_next) {
      if (place->ai_family == family && !listener.ok()) listener = ListenAt(*place);
    }
  }
  return listener;
}

uint16_t PortOf(const Descriptor& listener) {
  static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
  sockaddr_in6 bound{};
  socklen_t size = sizeof(bound);
  getsockname(listener.number(), reinterpret_cast<sockaddr*>(&bound), &size);
  return ntohs(bound.sin6_port);
}

}  // namespace

absl::StatusOr<std::unique_ptr<HttpDaemon>> HttpDaemon::Start(const Address& address, Setup setup) {
  if (address.is_unix()) return InvalidArgument("give HOST:PORT, not a socket");
  OPSERVE_RETURN_IF_ERROR(CheckCanListen(address));
  OPSERVE_ASSIGN_OR_RETURN(Descriptor listener, ListenAt(address));
  Address bound = address;
  bound.port = PortOf(listener);
  std::unique_ptr<HttpDaemon> self(new HttpDaemon(std::move(bound), std::move(listener)));
  setup.options.push_back({MHD_OPTION_END, 0, nullptr});
  self->daemon_ = MHD_start_daemon(
      setup.flags | MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_ITC | MHD_USE_NO_LISTEN_SOCKET, 0,
      nullptr, nullptr, setup.answer, setup.context, MHD_OPTION_ARRAY, setup.options.data(),
      MHD_OPTION_END);
  if (self->daemon_ == nullptr) return SystemFailure("start an HTTP server");
  return self;
}

HttpDaemon::~HttpDaemon() {
  is_ending_ = true;
  StopListening();
  if (acceptor_.joinable()) acceptor_.join();
  if (daemon_ != nullptr) MHD_stop_daemon(daemon_);
}

void HttpDaemon::StopListening() const { shutdown(listener_.number(), SHUT_RDWR); }

// The library's own loop would spin while the process has no descriptor to spare.
void HttpDaemon::BeginAccepting(std::function<void()> tick) {
  acceptor_ = std::thread([this, tick = std::move(tick)] {
    constexpr std::chrono::milliseconds kTickPeriod{100};
    for (Clock::time_point next_tick; !is_ending_;) {
      pollfd waiting = {listener_.number(), POLLIN, 0};
      if (poll(&waiting, 1, kTickPeriod.count()) > 0 && !AcceptOne()) {
        std::this_thread::sleep_for(kTickPeriod / 10);
      }
      if (!tick || Clock::now() < next_tick) continue;
      tick();
      next_tick = Clock::now() + kTickPeriod;
    }
  });
}

bool HttpDaemon::AcceptOne() const {
  sockaddr_storage storage{};
  auto* const peer = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  const int connection = accept4(listener_.number(), peer, &size, SOCK_CLOEXEC);
  if (connection >= 0)
    MHD_add_connection(daemon_, connection, peer, size);  // Closes it if it fails.
  return connection >= 0;
}

}  // namespace opserve
