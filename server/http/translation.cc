#include "server/http/translation.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "core/text/text.h"
#include "inference/open_inference.pb.h"
#include "protos/message_parser.h"
#include "protos/methods.h"
#include "server/http/infer_json.h"

namespace opserve::http {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

unsigned HttpCodeOf(absl::StatusCode code) {
  using enum absl::StatusCode;
  static const std::map<absl::StatusCode, unsigned> kCodes = {
      {kInvalidArgument, 400},   {kFailedPrecondition, 400},
      {kUnauthenticated, 401},   {kNotFound, 404},
      {kAborted, 409},           {kOutOfRange, 413},
      {kResourceExhausted, 429}, {kCancelled, 499},
      {kUnimplemented, 501},     {kUnavailable, 503},
      {kDeadlineExceeded, 504}};
  const auto found = kCodes.find(code);
  return found == kCodes.end() ? 500 : found->second;
}

ByteChain ChainOf(MessageWriter message) {
  const auto owner = std::make_shared<MessageWriter>(std::move(message));
  const auto bytes = std::as_bytes(std::span(owner->bytes()));
  ByteChain chain(owner);
  size_t done = 0;
  for (const auto& [at, payload] : owner->splices()) {
    chain.Append(bytes.subspan(done, at - done));
    chain.Append(payload.As<const std::byte>());
    done = at;
  }
  chain.Append(bytes.subspan(done));
  return chain;
}

// Protobuf's own JSON would have 64-bit integers as strings, which these clients do not expect.
Json JsonOf(const Message& message) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  Json object = Json::object();
  for (int number = 0; number < message.GetDescriptor()->field_count(); ++number) {
    const FieldDescriptor* const field = message.GetDescriptor()->field(number);
    const bool is_list = field->is_repeated();
    const auto item = [&](int i) -> Json {
      switch (field->cpp_type()) {
        case FieldDescriptor::CPPTYPE_MESSAGE:
          return JsonOf(is_list ? fields.GetRepeatedMessage(message, field, i)
                                : fields.GetMessage(message, field));
        case FieldDescriptor::CPPTYPE_STRING:
          return is_list ? fields.GetRepeatedString(message, field, i)
                         : fields.GetString(message, field);
        case FieldDescriptor::CPPTYPE_INT64:
          return fields.GetRepeatedInt64(message, field, i);
        case FieldDescriptor::CPPTYPE_INT32:
          return fields.GetInt32(message, field);
        case FieldDescriptor::CPPTYPE_UINT64:
          return fields.GetUInt64(message, field);
        case FieldDescriptor::CPPTYPE_ENUM:
          return std::string(fields.GetEnum(message, field)->name());
        default:
          return fields.GetBool(message, field);
      }
    };
    Json& value = object[std::string(field->name())] = is_list ? Json::array() : item(0);
    for (int i = 0; is_list && i < fields.FieldSize(message, field); ++i) value.push_back(item(i));
  }
  return object;
}

}  // namespace

Answer AnswerFor(const absl::Status& failure) {
  return {HttpCodeOf(failure.code()), TextOf({{"error", std::string(failure.message())}})};
}

absl::StatusOr<Endpoint> Endpoint::Of(std::string_view verb, std::string_view path) {
  static const std::map<std::string, const char*> kMethods = {
      {"GET v2", methods::kServerMetadata},
      {"GET v2/health/live", methods::kServerLive},
      {"GET v2/health/ready", methods::kServerReady},
      {"POST v2/repository/index", methods::kRepositoryIndex},
      {"GET v2/models/stats", methods::kModelStatistics},
      {"GET v2/models/*", methods::kModelMetadata},
      {"GET v2/models/*/ready", methods::kModelReady},
      {"GET v2/models/*/config", methods::kModelConfig},
      {"GET v2/models/*/stats", methods::kModelStatistics},
      {"POST v2/models/*/infer", methods::kModelInfer}};
  std::vector<std::string> parts = absl::StrSplit(Printable(path), '/', absl::SkipEmpty());
  Endpoint endpoint = {nullptr};
  if (parts.size() > 2 && parts[1] == "models" && (parts.size() > 3 || parts[2] != "stats")) {
    endpoint.model = std::exchange(parts[2], "*");
    if (parts.size() > 4 && parts[3] == "versions") {
      endpoint.version = parts[4];
      parts.erase(parts.begin() + 3, parts.begin() + 5);
    }
  }
  const auto found =
      kMethods.find(Cat(verb == "HEAD" ? "GET" : verb, " ", absl::StrJoin(parts, "/")));
  if (found == kMethods.end()) {
    return absl::NotFoundError(Cat("there is no ", Printable(verb), " ", Quote(path),
                                   "; try GET /v2/models/NAME or POST /v2/models/NAME/infer"));
  }
  endpoint.method = found->second;
  return endpoint;
}

absl::StatusOr<ByteChain> Translation::ToMessage(const Buffer& body, size_t json_bytes) {
  // Every request that names a model has these two first.
  MessageWriter message;
  if (!endpoint_.model.empty()) {
    message.AddString(inference::ModelInferRequest::kModelNameFieldNumber, endpoint_.model);
    message.AddString(inference::ModelInferRequest::kModelVersionFieldNumber, endpoint_.version);
  }
  if (std::string_view(method()) == methods::kModelInfer) {
    OPSERVE_RETURN_IF_ERROR(ReadInferRequest(body, json_bytes, budget_, message, binary_));
  }
  return ChainOf(std::move(message));
}

absl::StatusOr<Answer> Translation::FromMessage(MessageWriter message) const {
  const std::string_view method = endpoint_.method;
  if (method == methods::kModelInfer) {
    return WriteInferResponse(ChainOf(std::move(message)), binary_, budget_);
  }
  const google::protobuf::Descriptor* const type =
      inference::ModelConfig::descriptor()->file()->FindMessageTypeByName(
          Cat(method.substr(method.rfind('/') + 1), "Response"));
  const std::unique_ptr<Message> response(
      google::protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New());
  OPSERVE_RETURN_IF_ERROR(ParseMessage(ChainOf(std::move(message)), *response).status());
  Json json = JsonOf(*response);
  // The protocol says no by a status of 4xx. Triton's two answers have no object around them.
  const unsigned code = json.value("ready", true) ? 200 : 400;
  if (method == methods::kModelReady) json["name"] = endpoint_.model;
  const bool is_bare = method == methods::kModelConfig || method == methods::kRepositoryIndex;
  return Answer{code, TextOf(is_bare ? json.front() : json)};
}

}  // namespace opserve::http
