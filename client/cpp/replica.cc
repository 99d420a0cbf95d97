#include <algorithm>
#include <utility>

#include "client/cpp/connection.h"
#include "client/cpp/endpoints.h"
#include "client/cpp/other_replicas.h"
#include "client/cpp/rpc.h"
#include "client/cpp/stream_calls.h"
#include "core/status.h"
#include "core/text/text.h"
#include "protos/call_codec.h"
#include "protos/methods.h"
#include "protos/resident_codec.h"
#include "protos/result_codec.h"

namespace opserve {
namespace {

MessageWriter NameRequest(const std::string& name) {
  static_assert(int{v1::GetTensorRequest::kNameFieldNumber} ==
                int{v1::DeleteTensorRequest::kNameFieldNumber});
  MessageWriter request;
  request.AddString(v1::GetTensorRequest::kNameFieldNumber, name);
  return request;
}

// A replica that hangs must leave time for the next.
CallOptions ForProbe(const CallOptions& options) {
  constexpr std::chrono::milliseconds kLongest(3000);
  return {.timeout = options.timeout ? std::min(*options.timeout / 2, kLongest) : kLongest};
}

std::vector<std::string> KeptNames(const Residency& residency) {
  std::vector<std::string> names;
  names.reserve(residency.keep.names.size());
  for (const auto& [output, name] : residency.keep.names) names.push_back(name);
  return names;
}

// Sends a tensor in chunks. Its message has the fields of `more` too.
absl::StatusOr<ResidentTensor> Upload(Connection& connection, const char* method,
                                      const Tensor& tensor, const v1::PutTensorRequest& more,
                                      const CallOptions& options, Retries retries) {
  OPSERVE_RETURN_IF_ERROR(WithContext(Cat("tensor ", Quote(tensor.name)), CheckTensor(tensor)));
  const size_t size = tensor.data.size();
  v1::ResidentTensor answer;
  const auto attempt = [&](const Channel& channel, Clock::time_point deadline) {
    std::optional<size_t> sent;
    const auto next = [&]() -> std::optional<Outgoing> {
      MessageWriter request;
      if (sent) {
        request.AddMessage(v1::PutTensorRequest::kChunkFieldNumber,
                           EncodeChunk(0, tensor.data, *sent));
      } else {
        request.AddMessage(v1::PutTensorRequest::kTensorFieldNumber,
                           EncodeTensor(tensor, Chunks::kAllowed));
        request.AddFieldsOf(more);
      }
      sent = sent ? std::min(*sent + kChunkBytes, size) : 0;
      if (options.on_progress) options.on_progress({*sent, size, 0, 0});
      return Outgoing{std::move(request), *sent == size};
    };
    return Exchange(channel, method, deadline, next, [&](ByteChain bytes) {
      return ParseMessage(std::move(bytes), answer).status();
    });
  };
  OPSERVE_RETURN_IF_ERROR(connection.Try(options, retries, attempt));
  return DecodeResident(answer);
}

}  // namespace

absl::StatusOr<Replica> Client::Pin(const CallOptions& options) const {
  OPSERVE_ASSIGN_OR_RETURN(const auto addresses, ParseAddresses(connection_->address()));
  const Endpoints endpoints = EndpointsOf(addresses);
  absl::Status status = absl::UnavailableError(Cat("cannot resolve ", connection_->address()));
  for (const auto& endpoint : endpoints) {
    OPSERVE_ASSIGN_OR_RETURN(const auto connection, OpenReplica(endpoint, connection_->options()));
    if (endpoints.size() > 1) {
      status = connection->CheckHealth(ForProbe(options));
      if (!status.ok()) continue;
    }
    Replica home(connection);
    home.others_ =
        std::make_shared<OtherReplicas>(connection, addresses, endpoints, connection_->options());
    return home;
  }
  return status;
}

const std::string& Replica::address() const { return connection_->address(); }

absl::Status Replica::Put(const Tensor& tensor, Lifetime expires_in,
                          const CallOptions& options) const {
  v1::PutTensorRequest more;
  more.set_expires_in_ms(EncodeLifetime(expires_in));
  OPSERVE_RETURN_IF_ERROR(
      Upload(*connection_, methods::kPutTensor, tensor, more, options, Retries::kAllowed).status());
  return Announce({&tensor.name, 1}, options).status();
}

absl::StatusOr<ResidentTensor> Replica::PutRows(const Tensor& rows,
                                                std::optional<int64_t> first_row,
                                                const CallOptions& options) const {
  if (first_row.value_or(0) < 0)
    return InvalidArgument("the first row is ", *first_row, "; use 0 or more");
  v1::PutTensorRequest more;
  if (first_row) more.set_first_row(*first_row);
  OPSERVE_RETURN_IF_ERROR(CatchUp(options));
  OPSERVE_ASSIGN_OR_RETURN(ResidentTensor whole,
                           Upload(*connection_, methods::kPutRows, rows, more, options,
                                  first_row ? Retries::kAllowed : Retries::kNone));
  OPSERVE_RETURN_IF_ERROR(Announce({&rows.name, 1}, options).status());
  return whole;
}

absl::StatusOr<Tensor> Replica::Get(const std::string& name, const CallOptions& options) const {
  OPSERVE_RETURN_IF_ERROR(CatchUp(options));
  OPSERVE_ASSIGN_OR_RETURN(
      GraphResult result,
      connection_->CallForResult(methods::kGetTensor, NameRequest(name), 0, options));
  if (result.outputs.size() != 1) return absl::DataLossError("the server sent no one tensor");
  return std::move(result.outputs.front());
}

absl::StatusOr<std::vector<ResidentTensor>> Replica::ListTensors(const CallOptions& options) const {
  OPSERVE_RETURN_IF_ERROR(CatchUp(options));
  v1::ListTensorsResponse response;
  OPSERVE_RETURN_IF_ERROR(
      connection_->CallUnary(methods::kListTensors, {}, options, response).status());
  std::vector<ResidentTensor> tensors;
  for (const v1::ResidentTensor& tensor : response.tensors()) {
    OPSERVE_ASSIGN_OR_RETURN(tensors.emplace_back(), DecodeResident(tensor));
  }
  return tensors;
}

absl::Status Replica::Delete(const std::string& name, const CallOptions& options) const {
  v1::DeleteTensorResponse response;
  absl::Status status =
      connection_->CallUnary(methods::kDeleteTensor, NameRequest(name), options, response).status();
  if (!status.ok() && !absl::IsFailedPrecondition(status)) return status;
  OPSERVE_ASSIGN_OR_RETURN(const bool was_elsewhere, Announce({&name, 1}, options));
  return was_elsewhere ? absl::OkStatus() : status;
}

absl::StatusOr<OpResult> Replica::Run(const OpCall& call, const Residency& residency,
                                      const CallOptions& options) const {
  OPSERVE_RETURN_IF_ERROR(CatchUp(options));
  MessageWriter request = EncodeCall(call);
  AddResidency(residency, request);
  OPSERVE_ASSIGN_OR_RETURN(
      OpResult result, connection_->CallForResult(methods::kRunOp, request, InputBytes(call.inputs),
                                                  options, RetriesFor(residency)));
  OPSERVE_RETURN_IF_ERROR(Announce(KeptNames(residency), options).status());
  return result;
}

absl::StatusOr<GraphResult> Replica::RunGraph(const GraphCall& call, const Residency& residency,
                                              const CallOptions& options) const {
  OPSERVE_RETURN_IF_ERROR(CatchUp(options));
  OPSERVE_ASSIGN_OR_RETURN(GraphResult result, connection_->RunGraph(call, residency, options));
  OPSERVE_RETURN_IF_ERROR(Announce(KeptNames(residency), options).status());
  return result;
}

absl::Status Replica::CatchUp(const CallOptions& options) const {
  return others_ ? others_->CatchUp({options.timeout}) : absl::OkStatus();
}

absl::StatusOr<bool> Replica::Announce(std::span<const std::string> names,
                                       const CallOptions& options) const {
  if (!others_ || names.empty()) return false;
  return others_->Announce(names, {options.timeout});
}

}  // namespace opserve
