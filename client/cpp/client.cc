#include "opserve/client.h"

#include "client/cpp/channel.h"
#include "client/cpp/rpc.h"
#include "core/buffer_pool.h"
#include "core/status.h"
#include "protos/call_codec.h"
#include "protos/methods.h"
#include "protos/prototype_codec.h"
#include "protos/result_codec.h"
#include "protos/value_codec.h"

namespace opserve {

class Client::Impl {
 public:
  Impl(Channel channel, const ClientOptions& options)
      : channel_(std::move(channel)), memory_(options.memory_limit) {}

  absl::Status Call(const std::string& method, MessageWriter request, const CallOptions& options,
                    MessageSink sink) const {
    return Exchange(channel_, method, options, [&] { return Outgoing{std::move(request)}; }, sink);
  }

  absl::StatusOr<Payloads> CallUnary(const std::string& method, MessageWriter request,
                                     const CallOptions& options,
                                     google::protobuf::Message& response) const {
    absl::StatusOr<Payloads> payloads = absl::DataLossError("the server sent no answer");
    OPSERVE_RETURN_IF_ERROR(Call(method, std::move(request), options, [&](ByteChain bytes) {
      payloads = ParseMessage(std::move(bytes), response);
      return payloads.status();
    }));
    return payloads;
  }

  Allocator& memory() { return memory_; }

 private:
  const Channel channel_;
  BufferPool memory_;
};

absl::StatusOr<Client> Client::Connect(const std::string& address, const ClientOptions& options) {
  OPSERVE_ASSIGN_OR_RETURN(Channel channel, OpenChannel(address, options));
  return Client(std::make_shared<Impl>(std::move(channel), options));
}

absl::StatusOr<OpResult> Client::Run(const OpCall& call, const CallOptions& options) const {
  ResultAssembler assembler(impl_->memory());
  OPSERVE_RETURN_IF_ERROR(
      impl_->Call(methods::kRunOp, EncodeCall(call), options, [&](ByteChain bytes) -> absl::Status {
        StackMessage<v1::RunOpResponse> response;
        OPSERVE_ASSIGN_OR_RETURN(const Payloads payloads,
                                 ParseMessage(std::move(bytes), *response));
        return assembler.Add(*response, payloads);
      }));
  return std::move(assembler).Finish();
}

absl::StatusOr<std::vector<Tensor>> Client::Infer(const OpCall& call,
                                                  const CallOptions& options) const {
  v1::InferShapeResponse response;
  OPSERVE_RETURN_IF_ERROR(
      impl_->CallUnary(methods::kInferShape, EncodeCall(call), options, response).status());
  std::vector<Tensor> outputs;
  for (const v1::Tensor& output : response.outputs()) {
    OPSERVE_ASSIGN_OR_RETURN(outputs.emplace_back(), DecodeDescription(output));
  }
  return outputs;
}

absl::StatusOr<std::vector<OpSummary>> Client::ListOps(const CallOptions& options) const {
  v1::ListOpsResponse response;
  OPSERVE_RETURN_IF_ERROR(impl_->CallUnary(methods::kListOps, {}, options, response).status());
  std::vector<OpSummary> ops;
  for (const auto& op : response.ops()) ops.push_back({op.op_type(), op.summary()});
  return ops;
}

absl::StatusOr<Prototype> Client::Describe(const std::string& op_type,
                                           const CallOptions& options) const {
  MessageWriter request;
  request.AddString(v1::DescribeOpRequest::kOpTypeFieldNumber, op_type);
  v1::DescribeOpResponse response;
  OPSERVE_ASSIGN_OR_RETURN(
      const Payloads payloads,
      impl_->CallUnary(methods::kDescribeOp, std::move(request), options, response));
  return DecodePrototype(response, payloads);
}

absl::Status Client::CheckHealth(const CallOptions& options) const {
  // Like HealthCheckResponse, this has one integer as field 1. Using it spares client programs a
  // second copy of gRPC's health messages, which protobuf refuses to load beside their own.
  v1::CallStatus response;
  constexpr int kServing = 1;
  OPSERVE_RETURN_IF_ERROR(impl_->CallUnary(methods::kHealthCheck, {}, options, response).status());
  if (response.code() == kServing) return absl::OkStatus();
  return absl::UnavailableError("the server is not serving: it is shutting down");
}

}  // namespace opserve
