#include "server/page_server.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cstddef>
#include <utility>

#include "core/status.h"
#include "server/grpc/listen_check.h"

namespace opserve {
namespace {

absl::StatusOr<Descriptor> ListenAt(const addrinfo& place) {
  OPSERVE_ASSIGN_OR_RETURN(
      Descriptor listener,
      Descriptor::From(socket(place.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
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

MHD_Result AnswerRequest(void* served, MHD_Connection* connection, const char* path,
                         const char* /*method*/, const char* /*version*/, const char* /*upload*/,
                         size_t* upload_size, void** progress) {
  // An answer before the whole request has come would close the connection.
  if (std::exchange(*progress, served) == nullptr || std::exchange(*upload_size, 0) > 0) {
    return MHD_YES;
  }
  const auto& page = *static_cast<const PageServer::Page*>(served);
  const bool is_found = path == page.path || path == page.path + "/";
  std::string body = is_found ? page.render() : Cat("see ", page.path, "\n");
  MHD_Response* const response =
      MHD_create_response_from_buffer(body.size(), body.data(), MHD_RESPMEM_MUST_COPY);
  if (response == nullptr) return MHD_NO;
  MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, page.content_type.c_str());
  const MHD_Result result =
      MHD_queue_response(connection, is_found ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);
  MHD_destroy_response(response);
  return result;
}

}  // namespace

absl::StatusOr<std::unique_ptr<PageServer>> PageServer::Start(const Address& address, Page page) {
  constexpr unsigned kMostConnections = 1024;
  constexpr unsigned kIdleSeconds = 10;
  OPSERVE_ASSIGN_OR_RETURN(Descriptor listener, ListenAt(address));
  Address bound = address;
  bound.port = PortOf(listener);
  std::unique_ptr<PageServer> self(
      new PageServer(std::move(bound), std::move(page), std::move(listener)));
  self->daemon_ = MHD_start_daemon(
      MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC | MHD_USE_NO_LISTEN_SOCKET, 0, nullptr, nullptr,
      AnswerRequest, &self->page_, MHD_OPTION_CONNECTION_LIMIT, kMostConnections,
      MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds, MHD_OPTION_END);
  if (self->daemon_ == nullptr) return SystemFailure("start an HTTP server");
  self->acceptor_ = std::thread(&PageServer::AcceptUntilShutDown, self.get());
  return self;
}

PageServer::~PageServer() {
  if (daemon_ == nullptr) return;
  shutdown(listener_.number(), SHUT_RDWR);
  acceptor_.join();
  MHD_stop_daemon(daemon_);
}

// The library's own loop would spin while the process has no descriptor to spare.
void PageServer::AcceptUntilShutDown() const {
  for (int is_listening = 1; is_listening != 0;) {
    sockaddr_storage storage{};
    auto* const peer = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof(storage);
    if (const int connection = accept(listener_.number(), peer, &size); connection >= 0) {
      fcntl(connection, F_SETFD, FD_CLOEXEC);
      MHD_add_connection(daemon_, connection, peer, size);  // Closes it if it fails.
      continue;
    }
    size = sizeof(is_listening);
    getsockopt(listener_.number(), SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &size);
    if (is_listening != 0) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

}  // namespace opserve
