#include "server/http/page_server.h"

#include <utility>

#include "core/status.h"

namespace opserve {
namespace {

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
  auto self = std::make_unique<PageServer>();
  self->page_ = std::move(page);
  const HttpDaemon::Setup setup = {AnswerRequest,
                                   &self->page_,
                                   {{MHD_OPTION_CONNECTION_LIMIT, kMostConnections, nullptr},
                                    {MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds, nullptr}}};
  OPSERVE_ASSIGN_OR_RETURN(self->daemon_, HttpDaemon::Start(address, setup));
  self->daemon_->BeginAccepting();
  return self;
}

}  // namespace opserve
