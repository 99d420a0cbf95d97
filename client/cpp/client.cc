#include "opserve/client.h"

#include "client/cpp/balancer.h"
#include "client/cpp/rpc.h"
#include "client/cpp/stream_calls.h"
#include "core/buffer_pool.h"
#include "core/status.h"
#include "protos/call_codec.h"
#include "protos/methods.h"
#include "protos/prototype_codec.h"
#include "protos/result_codec.h"
#include "protos/value_codec.h"

namespace opserve {

namespace {

absl::Status CallOnce(const Channel& channel, const char* method, Clock::time_point deadline,
                      const MessageWriter& request, MessageSink sink) {
  return Exchange(channel, method, deadline, [&] { return Outgoing{request}; }, sink);
}

absl::StatusOr<Payloads> CallUnaryOnce(const Channel& channel, const char* method,
                                       Clock::time_point deadline, const MessageWriter& request,
                                       google::protobuf::Message& response) {
  absl::StatusOr<Payloads> payloads = absl::DataLossError("the server sent no answer");
  OPSERVE_RETURN_IF_ERROR(CallOnce(channel, method, deadline, request, [&](ByteChain bytes) {
    payloads = ParseMessage(std::move(bytes), response);
    return payloads.status();
  }));
  return payloads;
}

absl::StatusOr<OpResult> RunOnce(const Channel& channel, Clock::time_point deadline,
                                 const OpCall& call, Allocator& allocator,
                                 const CallOptions& options) {
  ResultAssembler assembler(allocator);
  const auto receive = [&](ByteChain bytes) -> absl::Status {
    StackMessage<v1::RunOpResponse> response;
    OPSERVE_ASSIGN_OR_RETURN(const Payloads payloads, ParseMessage(std::move(bytes), *response));
    OPSERVE_RETURN_IF_ERROR(assembler.Add(*response, payloads));
    if (options.on_progress) {
      const size_t sent = InputBytes(call);
      options.on_progress({sent, sent, assembler.bytes_received(), assembler.bytes_expected()});
    }
    return absl::OkStatus();
  };
  OPSERVE_RETURN_IF_ERROR(CallOnce(channel, methods::kRunOp, deadline, EncodeCall(call), receive));
  return std::move(assembler).Finish();
}

}  // namespace

class Client::Impl {
 public:
  explicit Impl(const ClientOptions& options)
      : retries_(options.retries), memory_(options.memory_limit) {}

  Balancer& balancer() { return balancer_; }

  // Calls `attempt(channel, deadline)`, which gives an absl::StatusOr, until a server is available.
  template <typename Attempt>
  auto Retry(const CallOptions& options, Attempt attempt) {
    std::invoke_result_t<Attempt, const Channel&, Clock::time_point> result;
    const auto keep_result = [&](const Channel& channel, Clock::time_point deadline) {
      result = attempt(channel, deadline);
      return result.status();
    };
    balancer_.Call(options, retries_, keep_result).IgnoreError();
    return result;
  }

  absl::StatusOr<Payloads> CallUnary(const char* method, const MessageWriter& request,
                                     const CallOptions& options,
                                     google::protobuf::Message& response) {
    return Retry(options, [&](const Channel& channel, Clock::time_point deadline) {
      return CallUnaryOnce(channel, method, deadline, request, response);
    });
  }

  int retries() const { return retries_; }

  // A client has no thread of its own, so this is also where unused memory is given back.
  Allocator& memory() {
    constexpr std::chrono::seconds kReleasePeriod{10};
    if (const Clock::time_point now = Clock::now(); now - last_release_.load() > kReleasePeriod) {
      last_release_ = now;
      memory_.ReleaseIdle();
    }
    return memory_;
  }

 private:
  const int retries_;
  Balancer balancer_;
  BufferPool memory_;
  std::atomic<Clock::time_point> last_release_ = Clock::now();
};

absl::StatusOr<Client> Client::Connect(const std::string& address, const ClientOptions& options) {
  auto impl = std::make_shared<Impl>(options);
  OPSERVE_RETURN_IF_ERROR(impl->balancer().Open(address, options));
  return Client(std::move(impl));
}

absl::StatusOr<OpResult> Client::Run(const OpCall& call, const CallOptions& options) const {
  if (NeedsChunks(call)) return std::move(RunMany({&call, 1}, options).front());
  return impl_->Retry(options, [&](const Channel& channel, Clock::time_point deadline) {
    return RunOnce(channel, deadline, call, impl_->memory(), options);
  });
}

std::vector<absl::StatusOr<OpResult>> Client::RunMany(std::span<const OpCall> calls,
                                                      const CallOptions& options) const {
  std::vector<absl::StatusOr<OpResult>> results(calls.size(),
                                                absl::UnavailableError("not yet sent"));
  const auto attempt = [&](const Channel& channel, Clock::time_point deadline) {
    return StreamCalls(calls, results, impl_->memory(), options).Run(channel, deadline);
  };
  impl_->balancer().Call(options, impl_->retries(), attempt).IgnoreError();
  return results;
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
  OPSERVE_ASSIGN_OR_RETURN(const Payloads payloads,
                           impl_->CallUnary(methods::kDescribeOp, request, options, response));
  return DecodePrototype(response, payloads);
}

absl::Status Client::CheckHealth(const CallOptions& options) const {
  // Like HealthCheckResponse, this has one integer as field 1. Using it spares client programs a
  // second copy of gRPC's health messages, which protobuf refuses to load beside their own.
  using HealthResponse = v1::CallStatus;
  const auto check = [](const Channel& channel, Clock::time_point deadline) -> absl::Status {
    constexpr int kServing = 1;
    HealthResponse response;
    OPSERVE_RETURN_IF_ERROR(
        CallUnaryOnce(channel, methods::kHealthCheck, deadline, {}, response).status());
    if (response.code() == kServing) return absl::OkStatus();
    return absl::UnavailableError(Cat(channel.address, " is NOT_SERVING: it is shutting down"));
  };
  return impl_->balancer().Call(options, /*retries=*/0, check);
}

}  // namespace opserve
