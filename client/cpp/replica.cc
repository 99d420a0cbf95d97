#include <netdb.h>

#include <algorithm>
#include <array>
#include <random>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "client/cpp/connection.h"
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

// One replica, and the name that its certificate should have.
struct Endpoint {
  Address address;
  std::string host;
};

// A name that does not resolve stays, so that calling it tells why.
void AddEndpoints(const Address& address, std::vector<Endpoint>& endpoints) {
  addrinfo hints = {};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (address.is_unix() || getaddrinfo(address.host.c_str(), nullptr, &hints, &found) != 0) {
    return endpoints.push_back({address, address.host});
  }
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> ip = {};
    if (getnameinfo(each->ai_addr, each->ai_addrlen, ip.data(), ip.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      endpoints.push_back({{ip.data(), address.port, ""}, address.host});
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
  std::vector<Endpoint> endpoints;
  for (const absl::string_view text : absl::StrSplit(connection_->address(), ',')) {
    OPSERVE_ASSIGN_OR_RETURN(const Address address,
                             ParseAddress(StdView(absl::StripAsciiWhitespace(text))));
    AddEndpoints(address, endpoints);
  }
  std::ranges::shuffle(endpoints, std::random_device());
  absl::Status status = absl::UnavailableError(Cat("cannot resolve ", connection_->address()));
  for (const auto& [address, host] : endpoints) {
    ClientOptions own = connection_->options();
    if (own.tls && own.tls->server_name.empty()) own.tls->server_name = host;
    auto pinned = std::make_shared<Connection>(address.ToString(), own);
    OPSERVE_RETURN_IF_ERROR(pinned->Open(Resending::kOn));
    status = endpoints.size() == 1 ? absl::OkStatus() : pinned->CheckHealth(options);
    if (status.ok()) return Replica(std::move(pinned));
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
  return connection_->Try(options, Retries::kAllowed, attempt);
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
  return connection_->CallUnary(methods::kDeleteTensor, NameRequest(name), options, response)
      .status();
}

absl::StatusOr<OpResult> Replica::Run(const OpCall& call, const Residency& residency,
                                      const CallOptions& options) const {
  MessageWriter request = EncodeCall(call);
  AddResidency(residency, request);
  OPSERVE_ASSIGN_OR_RETURN(OpResult result,
                           connection_->CallForResult(methods::kRunOp, request, InputBytes(call),
                                                      options, RetriesFor(residency)));
  return result;
}

absl::StatusOr<GraphResult> Replica::RunGraph(const GraphCall& call, const Residency& residency,
                                              const CallOptions& options) const {
  return connection_->RunGraph(call, residency, options);
}

}  // namespace opserve
