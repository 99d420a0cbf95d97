// grpc.health.v1. gRPC's own service would start threads that compete for our connections' events.
#include <utility>

#include "core/status.h"
#include "core/text/text.h"
#include "grpc/health/v1/health.pb.h"
#include "protos/message_parser.h"
#include "protos/methods.h"
#include "server/rpc/routes.h"

namespace opserve {
namespace {

using HealthResponse = grpc::health::v1::HealthCheckResponse;

// Whether the request is about the whole server or one of its services, which have the same health.
absl::StatusOr<bool> AsksAboutUs(ByteChain bytes) {
  grpc::health::v1::HealthCheckRequest request;
  OPSERVE_RETURN_IF_ERROR(ParseMessage(std::move(bytes), request).status());
  return request.service().empty() || request.service() == methods::kService ||
         request.service() == methods::kInferenceService;
}

HealthResponse::ServingStatus HealthOf(const RpcHost& host) {
  return host.phase == RpcHost::Phase::kServing ? HealthResponse::SERVING
                                                : HealthResponse::NOT_SERVING;
}

MessageWriter Encode(HealthResponse::ServingStatus health) {
  HealthResponse response;
  response.set_status(health);
  return MessageWriter(response);
}

class CheckHandler final : public RequestHandler {
 public:
  using RequestHandler::RequestHandler;

 private:
  void OnRequest(ByteChain request) override {
    const absl::StatusOr<bool> is_known = AsksAboutUs(std::move(request));
    if (!is_known.ok()) return End(is_known.status());
    if (*is_known) return End(absl::OkStatus(), Encode(HealthOf(host())));
    End(absl::NotFoundError(Cat("unknown service; ask about \"\" or ", Quote(methods::kService))));
  }
};

// Runs on the transport's thread alone.
class WatchHandler final : public RequestHandler {
 public:
  using RequestHandler::RequestHandler;

 private:
  void OnRequest(ByteChain request) override {
    const absl::StatusOr<bool> is_known = AsksAboutUs(std::move(request));
    if (!is_known.ok()) return End(is_known.status());
    is_known_ = *is_known;
    is_idle_ = true;
    Advance();
  }

  void OnWriteDone(bool ok) override {
    is_idle_ = true;
    is_closed_ |= !ok;
    Advance();
  }

  void OnClosed() override {
    is_closed_ = true;
    Advance();
  }

  void OnTick(Clock::time_point /*now*/) override { Advance(); }

  void Advance() {
    if (!is_idle_) return;
    const bool is_draining = host().phase == RpcHost::Phase::kDraining;
    const HealthResponse::ServingStatus health =
        is_known_ ? HealthOf(host()) : HealthResponse::SERVICE_UNKNOWN;
    if (!is_closed_ && health != sent_) {
      is_idle_ = false;
      sent_ = health;
      Write(Encode(health));
    } else if (is_closed_ || is_draining) {
      is_idle_ = false;
      End(is_closed_ ? absl::OkStatus() : Draining());
    }
  }

  HealthResponse::ServingStatus sent_ = HealthResponse::UNKNOWN;
  bool is_known_ = false;
  bool is_idle_ = false;  // Has its request, is not writing and has not ended.
  bool is_closed_ = false;
};

}  // namespace

std::vector<RpcRoute> HealthRoutes() {
  return {{methods::kHealthCheck, Handle<CheckHandler>, RpcRole::kMomentary},
          {methods::kHealthWatch, Handle<WatchHandler>, RpcRole::kHealthWatch}};
}

}  // namespace opserve
