#include <netdb.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "client/cpp/connection.h"
#include "client/cpp/other_replicas.h"
#include "client/cpp/rpc.h"
#include "client/cpp/stream_calls.h"
#include "core/status.h"
#include "core/text/address.h"
#include "core/text/text.h"
#include "protos/call_codec.h"
#include "protos/methods.h"
#include "protos/resident_codec.h"
#include "protos/result_codec.h"

namespace opserve {
namespace {

// From each replica's address to the name that its certificate should have. The Python client
// has the same order.
using Endpoints = std::map<std::string, std::string>;

// A name that does not resolve stays, so that calling it tells why.
void AddEndpoints(const Address& address, Endpoints& endpoints) {
  addrinfo hints = {};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (address.is_unix() || getaddrinfo(address.host.c_str(), nullptr, &hints, &found) != 0) {
    endpoints.emplace(address.ToString(), address.host);
    return;
  }
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> ip = {};
    if (getnameinfo(each->ai_addr, each->ai_addrlen, ip.data(), ip.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      endpoints.emplace(Address{ip.data(), address.port, ""}.ToString(), address.host);
    }
  }
  freeaddrinfo(found);
}

MessageWriter NameRequest(const std::string& name) {
  static_assert(int{v1::GetTensorRequest::kNameFieldNumber} ==
                int{v1::DeleteTensorRequest::kNameFieldNumber});
  MessageWriter request;
  request.AddString(v1::GetTensorRequest::kNameFieldNumber, name);
  return request;
}

}  // namespace

absl::StatusOr<Replica> Client::Pin(const CallOptions& options) const {
  Endpoints endpoints;
  for (const absl::string_view text : absl::StrSplit(connection_->address(), ',')) {
    OPSERVE_ASSIGN_OR_RETURN(const Address address,
                             ParseAddress(StdView(absl::StripAsciiWhitespace(text))));
    AddEndpoints(address, endpoints);
  }
  const auto connect = [&](const Endpoints::value_type& endpoint,
                           int retries) -> absl::StatusOr<Replica> {
    ClientOptions own = connection_->options();
    own.retries = retries;
    if (own.tls && own.tls->server_name.empty()) own.tls->server_name = endpoint.second;
    auto connection = std::make_shared<Connection>(endpoint.first, own);
    OPSERVE_RETURN_IF_ERROR(connection->Open(Purpose::kResidentTensors));
    return Replica(std::move(connection));
  };
  absl::Status status = absl::UnavailableError(Cat("cannot resolve ", connection_->address()));
  for (const auto& endpoint : endpoints) {
    OPSERVE_ASSIGN_OR_RETURN(Replica home, connect(endpoint, connection_->options().retries));
    if (endpoints.size() == 1) return home;
    status = home.connection_->CheckHealth(options);
    if (!status.ok()) continue;
    auto others = std::make_shared<OtherReplicas>(home);
    for (const auto& each : endpoints) {
      if (each == endpoint) continue;
      OPSERVE_ASSIGN_OR_RETURN(Replica other, connect(each, /*retries=*/0));
      others->Add(std::move(other));
    }
    home.others_ = std::move(others);
    return home;
  }
  return status;
}

const std::string& Replica::address() const { return connection_->address(); }

absl::Status Replica::Put(const Tensor& tensor, Lifetime expires_in,
                          const CallOptions& options) const {
  OPSERVE_RETURN_IF_ERROR(WithContext(Cat("tensor ", Quote(tensor.name)), CheckTensor(tensor)));
  const size_t size = tensor.data.size();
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
        request.AddVarint(v1::PutTensorRequest::kExpiresInMsFieldNumber,
                          EncodeLifetime(expires_in));
      }
      sent = sent ? std::min(*sent + kChunkBytes, size) : 0;
      if (options.on_progress) options.on_progress({*sent, size, 0, 0});
      return Outgoing{std::move(request), *sent == size};
    };
    return Exchange(channel, methods::kPutTensor, deadline, next,
                    [](const ByteChain& /*answer*/) { return absl::OkStatus(); });
  };
  OPSERVE_RETURN_IF_ERROR(connection_->Try(options, Retries::kAllowed, attempt));
  if (others_) others_->Evict({&tensor.name, 1});
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Replica::Get(const std::string& name, const CallOptions& options) const {
  OPSERVE_ASSIGN_OR_RETURN(
      GraphResult result,
      connection_->CallForResult(methods::kGetTensor, NameRequest(name), 0, options));
  if (result.outputs.size() != 1) return absl::DataLossError("the server sent no one tensor");
  return std::move(result.outputs.front());
}

absl::StatusOr<std::vector<ResidentTensor>> Replica::ListTensors(const CallOptions& options) const {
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
  if (!others_ || !(status.ok() || absl::IsFailedPrecondition(status))) return status;
  return others_->Evict({&name, 1}) ? absl::OkStatus() : status;
}

absl::StatusOr<OpResult> Replica::Run(const OpCall& call, const Residency& residency,
                                      const CallOptions& options) const {
  MessageWriter request = EncodeCall(call);
  AddResidency(residency, request);
  OPSERVE_ASSIGN_OR_RETURN(OpResult result,
                           connection_->CallForResult(methods::kRunOp, request, InputBytes(call),
                                                      options, RetriesFor(residency)));
  EvictElsewhere(residency);
  return result;
}

absl::StatusOr<GraphResult> Replica::RunGraph(const GraphCall& call, const Residency& residency,
                                              const CallOptions& options) const {
  OPSERVE_ASSIGN_OR_RETURN(GraphResult result, connection_->RunGraph(call, residency, options));
  EvictElsewhere(residency);
  return result;
}

void Replica::EvictElsewhere(const Residency& residency) const {
  if (!others_ || residency.keep.names.empty()) return;
  std::vector<std::string> names;
  names.reserve(residency.keep.names.size());
  for (const auto& [output, name] : residency.keep.names) names.push_back(name);
  others_->Evict(names);
}

}  // namespace opserve
