#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "server/http/daemon.h"
#include "server/http/http_call.h"

namespace opserve {

// Serves the Open Inference Protocol over HTTP, through the handlers that gRPC's calls have.
class HttpServer {
 public:
  // It listens, but takes no connection yet. `host` must outlive the server.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const Address& address, RpcHost& host);

  const Address& address() const { return daemon_->address(); }

  void BeginAccepting();
  void StopListening() const { daemon_->StopListening(); }

  // As GrpcServer::Stop. Once it accepts, it may be destroyed only after this has returned true.
  bool Stop(Clock::duration patience);

 private:
  using Calls = std::list<std::shared_ptr<http::HttpCall>>;

  explicit HttpServer(RpcHost& host) : host_(host), tls_(host.service) {}

  static MHD_Result OnRequest(void* self, MHD_Connection* connection, const char* path,
                              const char* verb, const char* version, const char* upload,
                              size_t* upload_size, void** place);
  static void OnCompleted(void* self, MHD_Connection* connection, void** place,
                          MHD_RequestTerminationCode reason);
  Calls OpenCalls();

  RpcHost& host_;
  http::TlsSessions tls_;
  std::mutex mutex_;
  Calls calls_;
  bool is_stopping_ = false;
  std::unique_ptr<HttpDaemon> daemon_;
};

}  // namespace opserve
