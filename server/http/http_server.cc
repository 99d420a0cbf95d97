#include "server/http/http_server.h"

#include "core/status.h"

namespace opserve {

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const Address& address,
                                                              RpcHost& host) {
  std::unique_ptr<HttpServer> self(new HttpServer(host));
  const RpcLimits& limits = host.limits;
  const auto idle = std::chrono::ceil<std::chrono::seconds>(limits.io_timeout);
  // It bounds the headers. An idle connection holds all of it, outside the budget.
  constexpr intptr_t kBufferBytes = 32 << 10;
  HttpDaemon::Setup setup = {
      OnRequest,
      self.get(),
      {{MHD_OPTION_CONNECTION_LIMIT, std::max(limits.max_rpcs, RpcLimits().max_rpcs), nullptr},
       {MHD_OPTION_CONNECTION_TIMEOUT, idle.count(), nullptr},
       {MHD_OPTION_CONNECTION_MEMORY_LIMIT, kBufferBytes, nullptr},
       {MHD_OPTION_NOTIFY_COMPLETED, reinterpret_cast<intptr_t>(&OnCompleted), self.get()}},
      MHD_ALLOW_SUSPEND_RESUME};
  const std::shared_ptr<const Snapshot> served = host.service.snapshot();
  if (const TlsCredentials* const tls = served->authenticator.tls()) {
    const auto text = [](const std::string& pem) { return const_cast<char*>(pem.c_str()); };
    static const std::string kVersions = "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1";
    setup.flags |= MHD_USE_TLS;
    setup.options.insert(
        setup.options.end(),
        {{MHD_OPTION_HTTPS_MEM_CERT, 0, text(tls->pems().certificate)},
         {MHD_OPTION_HTTPS_MEM_KEY, 0, text(tls->pems().key)},
         {MHD_OPTION_HTTPS_PRIORITIES, 0, text(kVersions)},
         {MHD_OPTION_NOTIFY_CONNECTION,
          reinterpret_cast<intptr_t>(&http::TlsSessions::OnConnection), &self->tls_}});
  }
  absl::StatusOr<std::unique_ptr<HttpDaemon>> daemon = HttpDaemon::Start(address, std::move(setup));
  if (!daemon.ok()) return WithContext("--http-listen", daemon.status());
  self->daemon_ = *std::move(daemon);
  return self;
}

void HttpServer::BeginAccepting() {
  daemon_->BeginAccepting([this] {
    const Calls calls = OpenCalls();
    for (const auto& call : calls) call->Tick(Clock::now());
    if (!calls.empty()) host_.service.TendWaitingCalls();
  });
}

HttpServer::Calls HttpServer::OpenCalls() {
  const std::lock_guard lock(mutex_);
  return calls_;
}

MHD_Result HttpServer::OnRequest(void* self, MHD_Connection* connection, const char* path,
                                 const char* verb, const char* /*version*/, const char* upload,
                                 size_t* upload_size, void** place) {
  if (*place != nullptr) {
    http::HttpCall& call = ***static_cast<Calls::iterator*>(*place);
    const size_t size = std::exchange(*upload_size, 0);
    return size > 0 ? call.OnBodyPart({upload, size}) : call.OnWholeRequest();
  }
  auto& server = *static_cast<HttpServer*>(self);
  const auto call = std::make_shared<http::HttpCall>(server.host_, connection);
  {
    const std::lock_guard lock(server.mutex_);
    if (server.is_stopping_) return MHD_NO;
    *place = new Calls::iterator(server.calls_.insert(server.calls_.end(), call));
  }
  return call->OnHeaders(verb, path);
}

void HttpServer::OnCompleted(void* self, MHD_Connection* /*connection*/, void** place,
                             MHD_RequestTerminationCode /*reason*/) {
  const std::unique_ptr<Calls::iterator> position(
      static_cast<Calls::iterator*>(std::exchange(*place, nullptr)));
  if (position == nullptr) return;
  (**position)->OnCompleted();
  auto& server = *static_cast<HttpServer*>(self);
  const std::lock_guard lock(server.mutex_);
  server.calls_.erase(*position);
}

bool HttpServer::Stop(Clock::duration patience) {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  for (const auto& call : OpenCalls()) call->Cancel();
  const Clock::time_point deadline = Clock::now() + patience;
  while (!OpenCalls().empty() && Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return OpenCalls().empty();
}

}  // namespace opserve
