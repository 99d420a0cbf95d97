#include "core/limits.h"
#include "core/status.h"
#include "core/text/element_text.h"
#include "core/text/json_text.h"
#include "core/text/text.h"
#include "inference/open_inference.pb.h"
#include "server/http/infer_json.h"
#include "server/open_inference/datatypes.h"

namespace opserve::http {
namespace {

using inference::ModelInferRequest;
using Parameters = google::protobuf::Map<std::string, inference::InferParameter>;
using IsKind = bool (Json::*)() const noexcept;

// Null if the object has none.
absl::StatusOr<const Json*> Optional(const Json& object, const char* key, IsKind is_kind,
                                     const char* kind) {
  if (!object.is_object()) return InvalidArgument("it must be an object, not ", object.type_name());
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return nullptr;
  if (((*found).*is_kind)()) return &*found;
  return InvalidArgument("\"", key, "\" must be ", kind);
}

absl::StatusOr<const Json*> Required(const Json& object, const char* key, IsKind is_kind,
                                     const char* kind) {
  OPSERVE_ASSIGN_OR_RETURN(const Json* const found, Optional(object, key, is_kind, kind));
  if (found == nullptr) return InvalidArgument("\"", key, "\" is missing");
  return found;
}

// A list goes as its text, which is how the protocol's other form has it.
absl::Status ReadParameters(const Json& owner, Parameters& parameters) {
  OPSERVE_ASSIGN_OR_RETURN(const Json* const given,
                           Optional(owner, "parameters", &Json::is_object, "an object"));
  if (given == nullptr) return absl::OkStatus();
  for (const auto& [name, value] : given->items()) {
    inference::InferParameter& parameter = parameters[name];
    if (value.is_boolean()) {
      parameter.set_bool_param(value.get<bool>());
    } else if (value.is_number_unsigned()) {
      parameter.set_uint64_param(value.get<uint64_t>());
    } else if (!value.is_null()) {
      parameter.set_string_param(value.is_string() ? value.get<std::string>() : TextOf(value));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Element> ElementOf(const Json& item) {
  if (item.is_boolean()) return item.get<bool>();
  if (item.is_number_unsigned()) return item.get<uint64_t>();
  if (item.is_number_integer() && item.get<int64_t>() == 0) return -0.0;  // "0" is unsigned.
  if (item.is_number_integer()) return item.get<int64_t>();
  if (item.is_number_float()) return item.get<double>();
  if (item.is_string()) return ParseElement(item.get_ref<const std::string&>());
  return InvalidArgument("it is ", item.type_name(), ", not a number");
}

// Nested lists count as flat.
void Flatten(const Json& item, std::vector<const Json*>& elements) {
  if (!item.is_array()) return elements.push_back(&item);
  for (const Json& inner : item) Flatten(inner, elements);
}

absl::StatusOr<Buffer> ReadData(const Json& data, const ModelInferRequest::InferInputTensor& input,
                                Allocator& budget) {
  OPSERVE_ASSIGN_OR_RETURN(const DType dtype, open_inference::ParseDatatype(input.datatype()));
  const Tensor described = {.dtype = dtype, .shape = {input.shape().begin(), input.shape().end()}};
  OPSERVE_ASSIGN_OR_RETURN(const size_t size, ByteSize(dtype, described.shape));
  std::vector<const Json*> elements;
  Flatten(data, elements);
  if (elements.size() * SizeOf(dtype) != size) {
    return InvalidArgument(TypeAndShape(described), " has ", size / SizeOf(dtype),
                           " elements, but \"data\" has ", elements.size());
  }
  OPSERVE_ASSIGN_OR_RETURN(Buffer bytes, budget.Allocate(size));
  for (size_t i = 0; i < elements.size(); ++i) {
    const absl::StatusOr<Element> element = ElementOf(*elements[i]);
    const absl::Status stored =
        element.ok() ? StoreElement(*element, dtype, bytes.data() + i * SizeOf(dtype))
                     : element.status();
    if (!stored.ok()) return WithContext(Cat("element ", i), stored);
  }
  return bytes;
}

// Gives the input's bytes, which it takes from the front of `binary` if they are there.
absl::StatusOr<Buffer> ReadInput(const Json& json, Allocator& budget, Buffer& binary,
                                 ModelInferRequest::InferInputTensor& input) {
  OPSERVE_ASSIGN_OR_RETURN(const Json* const name,
                           Required(json, "name", &Json::is_string, "text"));
  input.set_name(name->get<std::string>());
  OPSERVE_ASSIGN_OR_RETURN(const Json* const type,
                           Required(json, "datatype", &Json::is_string, "text"));
  input.set_datatype(type->get<std::string>());
  OPSERVE_ASSIGN_OR_RETURN(const Json* const shape,
                           Required(json, "shape", &Json::is_array, "a list"));
  for (const Json& dim : *shape) {
    if (!dim.is_number_unsigned() || dim.get<int64_t>() < 0) {
      return InvalidArgument("\"shape\" must have whole numbers of 0 or more");
    }
    input.add_shape(dim.get<int64_t>());
  }
  OPSERVE_RETURN_IF_ERROR(ReadParameters(json, *input.mutable_parameters()));

  const auto size = input.parameters().find("binary_data_size");
  if (json.contains("data") == (size != input.parameters().end())) {
    return InvalidArgument("give it either \"data\" or the parameter \"binary_data_size\"");
  }
  if (json.contains("data")) return ReadData(json["data"], input, budget);
  const uint64_t bytes = size->second.uint64_param();
  if (!size->second.has_uint64_param() || bytes > binary.size()) {
    return InvalidArgument("\"binary_data_size\" must be a number up to the ", binary.size(),
                           " bytes that are left after Inference-Header-Content-Length");
  }
  return std::exchange(binary, binary.Slice(bytes, binary.size() - bytes)).Slice(0, bytes);
}

std::optional<bool> FlagOf(const Parameters& parameters, const char* name) {
  const auto found = parameters.find(name);
  return found == parameters.end() ? std::nullopt : std::optional(found->second.bool_param());
}

absl::Status ReadOutputs(const Json& json, ModelInferRequest& request,
                         Translation::BinaryOutputs& binary) {
  binary.by_default = FlagOf(request.parameters(), "binary_data_output").value_or(false);
  OPSERVE_ASSIGN_OR_RETURN(const Json* const outputs,
                           Optional(json, "outputs", &Json::is_array, "a list"));
  for (size_t i = 0; outputs != nullptr && i < outputs->size(); ++i) {
    if (i == limits::kMaxOutputs) return InvalidArgument("there are more than ", i, " outputs");
    const absl::StatusOr<const Json*> name =
        Required((*outputs)[i], "name", &Json::is_string, "text");
    if (!name.ok()) return WithContext(Cat("output ", i), name.status());
    ModelInferRequest::InferRequestedOutputTensor& output = *request.add_outputs();
    output.set_name((*name)->get<std::string>());
    OPSERVE_RETURN_IF_ERROR(ReadParameters((*outputs)[i], *output.mutable_parameters()));
    if (const std::optional<bool> flag = FlagOf(output.parameters(), "binary_data")) {
      binary.by_name[output.name()] = *flag;
    }
  }
  return absl::OkStatus();
}

// What reads it recurses.
bool IsShallow(const Json& json, int levels) {
  if (!json.is_structured()) return true;
  return levels > 0 && std::all_of(json.begin(), json.end(), [levels](const Json& inner) {
           return IsShallow(inner, levels - 1);
         });
}

absl::StatusOr<Json> ParseJson(std::span<const char> text) try {
  constexpr int kDeepest = 100;
  Json json = Json::parse(QuoteNonFiniteNumbers({text.data(), text.size()}));
  if (!IsShallow(json, kDeepest))
    return InvalidArgument("the JSON nests more than ", kDeepest, " deep");
  return json;
} catch (const Json::exception& error) {
  const std::string_view what = error.what();
  return InvalidArgument("the body is not JSON: ", Printable(what.substr(what.find(' ') + 1), 300));
}

}  // namespace

absl::Status ReadInferRequest(const Buffer& body, size_t json_bytes, Allocator& budget,
                              MessageWriter& message, Translation::BinaryOutputs& binary) {
  // Each "[]," or "0," becomes a node, in a list that grows by doubling.
  constexpr size_t kMostGrowth = 32;
  const absl::StatusOr<std::shared_ptr<void>> charge = budget.Charge(kMostGrowth * json_bytes);
  if (!charge.ok()) {
    return WithContext("reading the JSON; large tensors are better sent as bytes", charge.status());
  }
  OPSERVE_ASSIGN_OR_RETURN(const Json json, ParseJson(body.As<const char>().first(json_bytes)));
  const absl::StatusOr<const Json*> inputs = Required(json, "inputs", &Json::is_array, "a list");
  if (!inputs.ok()) return WithContext("the body", inputs.status());
  if ((*inputs)->size() > limits::kMaxInputs) {
    return InvalidArgument("there are more than ", limits::kMaxInputs, " inputs");
  }

  ModelInferRequest request;
  OPSERVE_ASSIGN_OR_RETURN(const Json* const id, Optional(json, "id", &Json::is_string, "text"));
  if (id != nullptr) request.set_id(id->get<std::string>());
  OPSERVE_RETURN_IF_ERROR(ReadParameters(json, *request.mutable_parameters()));
  OPSERVE_RETURN_IF_ERROR(ReadOutputs(json, request, binary));
  Buffer rest = body.Slice(json_bytes, body.size() - json_bytes);
  for (const Json& each : **inputs) {
    ModelInferRequest::InferInputTensor& input = *request.add_inputs();
    const absl::StatusOr<Buffer> bytes = ReadInput(each, budget, rest, input);
    if (!bytes.ok()) {
      return WithContext(Cite("input", input.name(), request.inputs_size() - 1), bytes.status());
    }
    constexpr int kRaw = ModelInferRequest::kRawInputContentsFieldNumber;
    bytes->size() == 0 ? message.AddString(kRaw, "") : message.AddPayload(kRaw, *bytes);
  }
  if (rest.size() > 0) {
    return InvalidArgument("the body has ", rest.size(),
                           " bytes that no \"binary_data_size\" counts");
  }
  message.AddFieldsOf(request);
  return absl::OkStatus();
}

}  // namespace opserve::http
