// Server reflection, v1 and v1alpha, whose messages are the same on the wire. gRPC's own has only
// v1alpha, lists no service that is served as raw bytes, and would bypass authentication.
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <utility>

#include "grpc/reflection/v1/reflection.pb.h"
#include "protos/message_parser.h"
#include "protos/methods.h"
#include "server/rpc/routes.h"

namespace opserve {
namespace {

using google::protobuf::DescriptorPool;
using google::protobuf::FileDescriptor;
using Request = grpc::reflection::v1::ServerReflectionRequest;
using Response = grpc::reflection::v1::ServerReflectionResponse;

void SetError(absl::StatusCode code, const char* message, Response& response) {
  response.mutable_error_response()->set_error_code(static_cast<int32_t>(code));
  response.mutable_error_response()->set_error_message(message);
}

// Clients ask for any imports by themselves.
void SetFile(const FileDescriptor* file, Response& response) {
  if (file == nullptr)
    return SetError(absl::StatusCode::kNotFound, "no such file or symbol", response);
  google::protobuf::FileDescriptorProto encoded;
  file->CopyTo(&encoded);
  file->CopyJsonNameTo(&encoded);
  response.mutable_file_descriptor_response()->add_file_descriptor_proto(
      encoded.SerializeAsString());
}

Response Reflect(const Request& request) {
  const DescriptorPool& pool = *DescriptorPool::generated_pool();
  Response response;
  *response.mutable_original_request() = request;
  switch (request.message_request_case()) {
    case Request::kListServices:
      for (const char* name : {methods::kService, methods::kInferenceService,
                               "grpc.health.v1.Health", "grpc.reflection.v1.ServerReflection"}) {
        response.mutable_list_services_response()->add_service()->set_name(name);
      }
      break;
    case Request::kFileByFilename:
      SetFile(pool.FindFileByName(request.file_by_filename()), response);
      break;
    case Request::kFileContainingSymbol:
      SetFile(pool.FindFileContainingSymbol(request.file_containing_symbol()), response);
      break;
    case Request::kAllExtensionNumbersOfType:
      response.mutable_all_extension_numbers_response()->set_base_type_name(
          request.all_extension_numbers_of_type());
      break;
    default:
      SetError(absl::StatusCode::kNotFound, "no message here has extensions", response);
  }
  return response;
}

class ReflectionHandler final : public RpcHandler {
 public:
  using RpcHandler::RpcHandler;

 private:
  void OnStart() override { Read(host().limits.idle_timeout); }

  void OnRead(std::optional<ByteChain> message) override {
    // The answer repeats the request, and protobuf's search takes time for each dot in a name.
    constexpr size_t kLongestRequest = 1024;
    if (!message) return Finish(absl::OkStatus());
    if (message->size() > kLongestRequest) {
      return Finish(
          absl::InvalidArgumentError("the reflection request is longer than any name here"));
    }
    Request request;
    const absl::Status parsed = ParseMessage(*std::move(message), request).status();
    if (!parsed.ok()) return Finish(parsed);
    Write(MessageWriter(Reflect(request)));
  }

  void OnReadRefused(const absl::Status& reason) override { Finish(reason); }
  void OnWriteDone(bool ok) override { ok ? OnStart() : Finish(ConnectionFailure()); }
};

}  // namespace

std::vector<RpcRoute> ReflectionRoutes() {
  return {{methods::kReflection, Handle<ReflectionHandler>, RpcRole::kReflection},
          {methods::kReflectionAlpha, Handle<ReflectionHandler>, RpcRole::kReflection}};
}

}  // namespace opserve
