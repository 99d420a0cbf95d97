// The Open Inference Protocol.
#include "protos/methods.h"
#include "server/open_inference/model.h"
#include "server/open_inference/request.h"
#include "server/open_inference/response.h"
#include "server/rpc/routes.h"
#include "server/rpc/unary_rpc.h"

namespace opserve {
namespace {

using open_inference::Model;

template <typename Request>
absl::StatusOr<Model> ModelOf(const UnaryRpc& rpc, const Request& message) {
  return open_inference::FindModel(*rpc.service().snapshot(), message.name(), message.version());
}

std::vector<Model> AllModels(const UnaryRpc& rpc) {
  const std::shared_ptr<const Snapshot> served = rpc.service().snapshot();
  std::vector<Model> models;
  for (const std::string& name : open_inference::ModelNames(*served)) {
    models.push_back(open_inference::FindModel(*served, name, "").value());
  }
  return models;
}

absl::Status ServerLive(UnaryRpc& rpc, const inference::ServerLiveRequest& /*message*/) {
  inference::ServerLiveResponse response;
  response.set_live(true);
  return rpc.Answer(response);
}

absl::Status ServerReady(UnaryRpc& rpc, const inference::ServerReadyRequest& /*message*/) {
  inference::ServerReadyResponse response;
  response.set_ready(rpc.host().phase == RpcHost::Phase::kServing);
  return rpc.Answer(response);
}

absl::Status ServerMetadata(UnaryRpc& rpc, const inference::ServerMetadataRequest& /*message*/) {
  inference::ServerMetadataResponse response;
  response.set_name("opserve");
  response.set_version(OPSERVE_VERSION);
  response.add_extensions("model_configuration");
  response.add_extensions("parameters");
  response.add_extensions("statistics");
  response.add_extensions("binary_tensor_data");
  return rpc.Answer(response);
}

absl::Status ModelReady(UnaryRpc& rpc, const inference::ModelReadyRequest& message) {
  inference::ModelReadyResponse response;
  response.set_ready(ModelOf(rpc, message).ok());
  return rpc.Answer(response);
}

absl::Status RepositoryIndex(UnaryRpc& rpc, const inference::RepositoryIndexRequest& /*message*/) {
  inference::RepositoryIndexResponse response;
  for (const Model& model : AllModels(rpc)) {
    for (const int64_t version : model.versions) {
      inference::RepositoryIndexResponse::ModelIndex& entry = *response.add_models();
      entry.set_name(model.name);
      entry.set_version(Cat(version));
      entry.set_state("READY");
    }
  }
  return rpc.Answer(response);
}

absl::Status ModelStatistics(UnaryRpc& rpc, const inference::ModelStatisticsRequest& message) {
  std::vector<Model> models;
  if (message.name().empty()) {
    models = AllModels(rpc);
  } else {
    OPSERVE_ASSIGN_OR_RETURN(models.emplace_back(), ModelOf(rpc, message));
  }
  inference::ModelStatisticsResponse response;
  for (const Model& model : models) AddStatistics(model, rpc.host().statistics, response);
  return rpc.Answer(response);
}

// For ModelMetadata and ModelConfig, which say the same in two forms.
template <typename Request>
absl::Status DescribeModel(UnaryRpc& rpc, const Request& message) {
  rpc.set_op_type(message.name());
  OPSERVE_ASSIGN_OR_RETURN(const Model model, ModelOf(rpc, message));
  const auto answer = [model](UnaryRpc& asked, const inference::ModelConfig& config) {
    if (std::is_same_v<Request, inference::ModelMetadataRequest>) {
      return asked.Answer(open_inference::MetadataOf(model, config));
    }
    inference::ModelConfigResponse response;
    *response.mutable_config() = config;
    return asked.Answer(response);
  };
  open_inference::DescribeModel(rpc.service(), model, rpc.cancellation(), rpc.Then(answer));
  return absl::OkStatus();
}

absl::Status RunModel(UnaryRpc& rpc, const inference::ModelInferRequest& message,
                      const Model& model) {
  OPSERVE_ASSIGN_OR_RETURN(auto response, open_inference::Response::To(message));
  for (const auto& output : message.outputs()) {
    OPSERVE_RETURN_IF_ERROR(open_inference::CheckOutputName(model, output.name()));
  }
  auto done = rpc.Then([response = std::move(response)](UnaryRpc& asked, const OpResult& result) {
    asked.set_stats(result.stats);
    absl::StatusOr<MessageWriter> answer = response.Encode(result);
    if (!answer.ok()) return WithContext(asked.op_type(), answer.status());
    asked.End(absl::OkStatus(), *std::move(answer));
    return absl::OkStatus();
  });
  if (model.graph || model.op->prototype().FindAttr("timeout") == nullptr) {
    OPSERVE_RETURN_IF_ERROR(open_inference::ApplyTimeout(message, rpc.cancellation()));
  }
  if (model.graph) {
    OPSERVE_ASSIGN_OR_RETURN(GraphRequest request,
                             open_inference::DecodeGraphRequest(message, rpc.decoding()));
    request.call.graph_version = model.version;
    rpc.service().RunGraph(std::move(request), rpc.cancellation(), std::move(done));
  } else {
    OPSERVE_ASSIGN_OR_RETURN(
        OpRequest request,
        open_inference::DecodeOpRequest(message, model.op->prototype(), rpc.decoding()));
    rpc.service().Run(std::move(request), rpc.cancellation(), std::move(done));
  }
  return absl::OkStatus();
}

absl::Status ModelInfer(UnaryRpc& rpc, const inference::ModelInferRequest& message) {
  rpc.set_op_type(message.model_name());
  OPSERVE_ASSIGN_OR_RETURN(
      const Model model, open_inference::FindModel(*rpc.service().snapshot(), message.model_name(),
                                                   message.model_version()));
  rpc.set_graph_version(model.version);
  return WithContext(model.name, RunModel(rpc, message, model));
}

}  // namespace

std::vector<RpcRoute> InferenceRoutes() {
  return {{methods::kModelInfer, UnaryRpc::Of<ModelInfer>},
          {methods::kServerLive, UnaryRpc::Of<ServerLive>, RpcRole::kMomentary},
          {methods::kServerReady, UnaryRpc::Of<ServerReady>, RpcRole::kMomentary},
          {methods::kServerMetadata, UnaryRpc::Of<ServerMetadata>},
          {methods::kModelReady, UnaryRpc::Of<ModelReady>},
          {methods::kModelMetadata, UnaryRpc::Of<DescribeModel<inference::ModelMetadataRequest>>},
          {methods::kModelConfig, UnaryRpc::Of<DescribeModel<inference::ModelConfigRequest>>},
          {methods::kModelStatistics, UnaryRpc::Of<ModelStatistics>},
          {methods::kRepositoryIndex, UnaryRpc::Of<RepositoryIndex>}};
}

}  // namespace opserve
