// The Open Inference Protocol's RPCs that run no model.
#include <type_traits>
#include <utility>

#include "core/status.h"
#include "server/open_inference/model.h"
#include "server/rpc/handlers.h"
#include "server/rpc/query_handler.h"

namespace opserve {
namespace {

template <typename Request>
absl::StatusOr<open_inference::Model> ModelOf(const Service& service, const Request& request) {
  return open_inference::FindModel(*service.engine.registry(), *service.graphs.named_graphs(),
                                   request.name(), request.version());
}

auto Respond(const Service& /*service*/, const inference::ServerLiveRequest& /*request*/) {
  inference::ServerLiveResponse response;
  response.set_live(true);
  return response;
}

auto Respond(const Service& service, const inference::ServerReadyRequest& /*request*/) {
  inference::ServerReadyResponse response;
  response.set_ready(service.phase == Service::Phase::kServing);
  return response;
}

auto Respond(const Service& /*service*/, const inference::ServerMetadataRequest& /*request*/) {
  inference::ServerMetadataResponse response;
  response.set_name("opserve");
  response.set_version(OPSERVE_VERSION);
  response.add_extensions("model_configuration");
  response.add_extensions("parameters");
  return response;
}

auto Respond(const Service& service, const inference::ModelReadyRequest& request) {
  inference::ModelReadyResponse response;
  response.set_ready(ModelOf(service, request).ok());
  return response;
}

auto Respond(const Service& service, const inference::RepositoryIndexRequest& /*request*/) {
  inference::RepositoryIndexResponse response;
  for (const std::string& name :
       open_inference::ModelNames(*service.engine.registry(), *service.graphs.named_graphs())) {
    inference::RepositoryIndexResponse::ModelIndex& entry = *response.add_models();
    entry.set_name(name);
    entry.set_version(open_inference::kModelVersion);
    entry.set_state("READY");
  }
  return response;
}

template <typename Request>
class InstantHandler final : public QueryHandler<Request> {
 public:
  using QueryHandler<Request>::QueryHandler;

 private:
  absl::Status OnQuery(const Request& request, const Payloads& /*payloads*/) override {
    this->Answer(Respond(this->service(), request));
    return absl::OkStatus();
  }
};

// For ModelMetadata and ModelConfig, which say the same in two forms.
template <typename Request>
class SignatureHandler final : public QueryHandler<Request> {
 public:
  using QueryHandler<Request>::QueryHandler;

 private:
  absl::Status OnQuery(const Request& request, const Payloads& /*payloads*/) override {
    this->set_op_type(request.name());
    OPSERVE_ASSIGN_OR_RETURN(const open_inference::Model model, ModelOf(this->service(), request));
    if (model.op) {
      AnswerWith(open_inference::ConfigOf(model.op->prototype()));
      return absl::OkStatus();
    }
    auto infer = [this, keep_alive = this->shared_from_this(), graph = model.graph] {
      const absl::StatusOr<GraphShapes> shapes =
          this->service().graphs.Infer({graph, this->op_type()}, this->cancellation());
      if (!shapes.ok()) return this->End(shapes.status());
      AnswerWith(open_inference::ConfigOf(this->op_type(), *graph, *shapes));
    };
    return this->service().graphs.PostPlanning(*model.graph, 0, infer, this->cancellation());
  }

  void AnswerWith(const inference::ModelConfig& config) {
    if constexpr (std::is_same_v<Request, inference::ModelMetadataRequest>) {
      this->Answer(open_inference::MetadataOf(config));
    } else {
      inference::ModelConfigResponse response;
      *response.mutable_config() = config;
      this->Answer(response);
    }
  }
};

}  // namespace

std::shared_ptr<RpcHandler> HandleServerLive(RpcContext context) {
  return std::make_shared<InstantHandler<inference::ServerLiveRequest>>(std::move(context));
}

std::shared_ptr<RpcHandler> HandleServerReady(RpcContext context) {
  return std::make_shared<InstantHandler<inference::ServerReadyRequest>>(std::move(context));
}

std::shared_ptr<RpcHandler> HandleServerMetadata(RpcContext context) {
  return std::make_shared<InstantHandler<inference::ServerMetadataRequest>>(std::move(context));
}

std::shared_ptr<RpcHandler> HandleModelReady(RpcContext context) {
  return std::make_shared<InstantHandler<inference::ModelReadyRequest>>(std::move(context));
}

std::shared_ptr<RpcHandler> HandleRepositoryIndex(RpcContext context) {
  return std::make_shared<InstantHandler<inference::RepositoryIndexRequest>>(std::move(context));
}

std::shared_ptr<RpcHandler> HandleModelMetadata(RpcContext context) {
  return std::make_shared<SignatureHandler<inference::ModelMetadataRequest>>(std::move(context));
}

std::shared_ptr<RpcHandler> HandleModelConfig(RpcContext context) {
  return std::make_shared<SignatureHandler<inference::ModelConfigRequest>>(std::move(context));
}

}  // namespace opserve
