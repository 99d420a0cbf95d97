#include "client/cpp/connection.h"

#include <utility>

#include "client/cpp/rpc.h"
#include "core/status.h"
#include "protos/graph_codec.h"
#include "protos/methods.h"
#include "protos/resident_codec.h"
#include "protos/result_codec.h"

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
    payloads = ParseMessage(std::move(bytes), response, kParseWholeBytes, kModelBounds);
    return payloads.status();
  }));
  return payloads;
}

}  // namespace

absl::StatusOr<Payloads> Connection::CallUnary(const char* method, const MessageWriter& request,
                                               const CallOptions& options,
                                               google::protobuf::Message& response) {
  Payloads payloads;
  const auto attempt = [&](const Channel& channel, Clock::time_point deadline) -> absl::Status {
    OPSERVE_ASSIGN_OR_RETURN(payloads, CallUnaryOnce(channel, method, deadline, request, response));
    return absl::OkStatus();
  };
  OPSERVE_RETURN_IF_ERROR(Try(options, Retries::kAllowed, attempt));
  return payloads;
}

absl::StatusOr<GraphResult> Connection::CallForResult(const char* method,
                                                      const MessageWriter& request,
                                                      size_t input_bytes,
                                                      const CallOptions& options, Retries retries) {
  GraphResult result;
  const auto attempt = [&](const Channel& channel, Clock::time_point deadline) -> absl::Status {
    ResultAssembler assembler(memory());
    std::vector<NodeTime> times;
    const auto receive = [&](ByteChain bytes) -> absl::Status {
      StackMessage<v1::RunOpResponse> response;
      OPSERVE_ASSIGN_OR_RETURN(const Payloads payloads, ParseMessage(std::move(bytes), *response));
      OPSERVE_RETURN_IF_ERROR(assembler.Add(*response, payloads));
      for (const v1::NodeTime& time : response->node_times()) {
        times.push_back({time.name(), time.start_ns(), time.compute_ns()});
      }
      if (options.on_progress) {
        options.on_progress(
            {input_bytes, input_bytes, assembler.bytes_received(), assembler.bytes_expected()});
      }
      return absl::OkStatus();
    };
    OPSERVE_RETURN_IF_ERROR(CallOnce(channel, method, deadline, request, receive));
    OPSERVE_ASSIGN_OR_RETURN(OpResult whole, std::move(assembler).Finish());
    result = {std::move(whole), std::move(times)};
    return absl::OkStatus();
  };
  OPSERVE_RETURN_IF_ERROR(Try(options, retries, attempt));
  return result;
}

absl::StatusOr<GraphResult> Connection::RunGraph(const GraphCall& call, const Residency& residency,
                                                 const CallOptions& options) {
  MessageWriter request = EncodeGraphCall(call);
  AddResidency(residency, request);
  return CallForResult(methods::kRunGraph, request, request.size() - request.bytes().size(),
                       options, RetriesFor(residency));
}

absl::Status Connection::CheckHealth(const CallOptions& options) {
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
  return Try(options, Retries::kNone, check);
}

Allocator& Connection::memory() {
  constexpr std::chrono::seconds kReleasePeriod{10};
  if (const Clock::time_point now = Clock::now(); now - last_release_.load() > kReleasePeriod) {
    last_release_ = now;
    memory_.ReleaseIdle();
  }
  return memory_;
}

}  // namespace opserve
