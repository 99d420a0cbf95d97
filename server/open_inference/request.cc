#include "server/open_inference/request.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"
#include "core/limits.h"
#include "core/status.h"
#include "core/text/attr_text.h"
#include "core/text/element_text.h"
#include "core/text/notation.h"
#include "core/text/text.h"
#include "proto_registry/attr_binding.h"
#include "protos/value_codec.h"
#include "server/open_inference/datatypes.h"

namespace opserve::open_inference {
namespace {

using inference::InferParameter;
using Input = inference::ModelInferRequest::InferInputTensor;

// Text is parsed on the thread that other clients' calls wait for.
constexpr size_t kMostParameterBytes = size_t{64} << 10;

// Clients send these for servers that batch, keep sequences or speak HTTP.
bool IsReserved(std::string_view name) {
  constexpr auto kReserved = std::to_array<std::string_view>(
      {"priority", "timeout", "headers", "sequence_id", "sequence_start", "sequence_end",
       "binary_data", "binary_data_size", "binary_data_output", "content_type"});
  return name.starts_with("triton_") || std::ranges::count(kReserved, name) > 0;
}

absl::Status UnknownParameter(const std::string& name, std::string_view advice) {
  if (IsReserved(name)) return absl::OkStatus();
  if (name.starts_with("shared_memory")) advice = "shared memory is not served";
  return InvalidArgument("unknown parameter ", Quote(name), "; ", advice);
}

// Every kind of value goes by way of its text, so that one parser judges them all.
absl::StatusOr<std::string> TextOf(const InferParameter& parameter) {
  switch (parameter.parameter_choice_case()) {
    case InferParameter::kBoolParam:
      return parameter.bool_param() ? "true" : "false";
    case InferParameter::kInt64Param:
      return Cat(parameter.int64_param());
    case InferParameter::kUint64Param:
      return Cat(parameter.uint64_param());
    case InferParameter::kDoubleParam:
      return ElementToString(parameter.double_param(), DType::kDouble);
    case InferParameter::kStringParam:
      return parameter.string_param();
    default:
      return InvalidArgument("has no value");
  }
}

absl::StatusOr<Tensor> RefuseTensor(std::string_view /*text*/) {
  return InvalidArgument("is a tensor, which a parameter cannot hold; use RunOp or a graph");
}

absl::StatusOr<Attr> AttrOf(const InferParameter& parameter, AttrType type) {
  OPSERVE_ASSIGN_OR_RETURN(const std::string text, TextOf(parameter));
  absl::StatusOr<Attr> attr = ParseAttr(text, type, RefuseTensor);
  if (attr.ok() || (type != AttrType::kType && type != AttrType::kInt)) return attr;
  // An Int may hold a dtype, which these clients know by the protocol's name.
  if (const absl::StatusOr<DType> dtype = ParseDatatype(text); dtype.ok()) return Attr(*dtype);
  if (const std::optional<DType> dtype = ParseDType(text)) return Attr(*dtype);
  return attr;
}

absl::StatusOr<Format> FormatOf(const Input& input) {
  Format format = Format::kNd;
  for (const auto& [name, parameter] : input.parameters()) {
    if (name == "format") {
      OPSERVE_ASSIGN_OR_RETURN(format, ParseFormatName(parameter.string_param()));
    } else {
      OPSERVE_RETURN_IF_ERROR(UnknownParameter(name, "an input takes only \"format\""));
    }
  }
  return format;
}

// `Value` is what an Element holds the list's items as.
template <typename Value, typename List>
absl::Status DecodeIfGiven(const List& values, Allocator& allocator, Tensor& tensor) {
  if (values.empty()) return absl::OkStatus();
  if (tensor.data) return InvalidArgument("give only one list in `contents`");
  return DecodeList(
      values.size(), [&](int i) { return Element(Value{values[i]}); }, allocator, tensor);
}

absl::Status DecodeContents(const inference::InferTensorContents& contents, Allocator& allocator,
                            Tensor& tensor) {
  OPSERVE_RETURN_IF_ERROR(DecodeIfGiven<bool>(contents.bool_contents(), allocator, tensor));
  OPSERVE_RETURN_IF_ERROR(DecodeIfGiven<int64_t>(contents.int_contents(), allocator, tensor));
  OPSERVE_RETURN_IF_ERROR(DecodeIfGiven<int64_t>(contents.int64_contents(), allocator, tensor));
  OPSERVE_RETURN_IF_ERROR(DecodeIfGiven<uint64_t>(contents.uint_contents(), allocator, tensor));
  OPSERVE_RETURN_IF_ERROR(DecodeIfGiven<uint64_t>(contents.uint64_contents(), allocator, tensor));
  OPSERVE_RETURN_IF_ERROR(DecodeIfGiven<double>(contents.fp32_contents(), allocator, tensor));
  return DecodeIfGiven<double>(contents.fp64_contents(), allocator, tensor);
}

absl::StatusOr<Tensor> DecodeInput(const inference::ModelInferRequest& request, int index,
                                   const DecodeContext& context, LateValues& late) {
  const Input& input = request.inputs(index);
  Tensor tensor = {.name = input.name(), .shape = {input.shape().begin(), input.shape().end()}};
  OPSERVE_ASSIGN_OR_RETURN(tensor.dtype, ParseDatatype(input.datatype()));
  OPSERVE_ASSIGN_OR_RETURN(tensor.format, FormatOf(input));
  if (index >= request.raw_input_contents_size()) {
    OPSERVE_RETURN_IF_ERROR(DecodeContents(input.contents(), context.allocator, tensor));
  } else if (input.contents().ByteSizeLong() > 0) {
    return InvalidArgument("has `contents`, which cannot be mixed with `raw_input_contents`");
  } else if (const std::string& raw = request.raw_input_contents(index);
             const size_t size = context.payloads.SizeOf(raw)) {
    OPSERVE_ASSIGN_OR_RETURN(tensor.data, context.allocator.Allocate(size));
    CopyOrPutOff(raw, context.payloads, tensor.data, index, late);
  }
  if (!tensor.data && ElementCount(tensor.shape) == 0) tensor.data = Buffer::CopyOf(nullptr, 0);
  return tensor;
}

absl::Status DecodeInputs(const inference::ModelInferRequest& request, const DecodeContext& context,
                          std::vector<Tensor>& inputs, LateValues& late) {
  OPSERVE_RETURN_IF_ERROR(CheckCount("input", request.inputs_size(), limits::kMaxInputs));
  for (int i = 0; i < request.inputs_size(); ++i) {
    absl::StatusOr<Tensor> input = DecodeInput(request, i, context, late);
    if (!input.ok()) return WithContext(Cite("input", request.inputs(i).name(), i), input.status());
    inputs.push_back(*std::move(input));
  }
  if (const int raw = request.raw_input_contents_size(); raw > 0 && raw != request.inputs_size()) {
    return InvalidArgument("`raw_input_contents` has ", raw, " entries for ", request.inputs_size(),
                           " inputs; give one for each");
  }
  for (const auto& output : request.outputs()) {
    for (const auto& [name, parameter] : output.parameters()) {
      OPSERVE_RETURN_IF_ERROR(WithContext(Cat("output ", Quote(output.name())),
                                          UnknownParameter(name, "an output takes none")));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<OpRequest> DecodeOpRequest(const inference::ModelInferRequest& message,
                                          const Prototype& prototype,
                                          const DecodeContext& context) {
  OpRequest request = {.call = {prototype.op_type}};
  size_t text_bytes = 0;
  for (const auto& [name, parameter] : message.parameters()) {
    const AttrSpec* const spec = prototype.FindAttr(name);
    if (spec == nullptr && IsReserved(name)) continue;
    if (spec == nullptr) return UnknownAttr(prototype, name);
    text_bytes += parameter.string_param().size();
    if (text_bytes > kMostParameterBytes) {
      return InvalidArgument("the parameters' text is above the limit of ",
                             FormatBytes(kMostParameterBytes));
    }
    absl::StatusOr<Attr> attr = AttrOf(parameter, spec->type);
    if (!attr.ok()) return WithContext(Cat("parameter ", Quote(name)), attr.status());
    request.call.attrs.emplace(name, *std::move(attr));
  }
  OPSERVE_RETURN_IF_ERROR(DecodeInputs(message, context, request.call.inputs, request.late_inputs));
  OPSERVE_RETURN_IF_ERROR(ReserveOutline(request, context.allocator));
  return request;
}

absl::Status ApplyTimeout(const inference::ModelInferRequest& message, Cancellation& cancellation) {
  constexpr std::chrono::microseconds kAsGoodAsNever = std::chrono::years(10);
  const auto found = message.parameters().find("timeout");
  if (found == message.parameters().end()) return absl::OkStatus();
  const std::string text = TextOf(found->second).value_or("");
  uint64_t microseconds = 0;
  if (!absl::SimpleAtoi(text, &microseconds)) {
    return InvalidArgument("parameter \"timeout\" is ", Quote(text), "; give whole microseconds");
  }
  if (microseconds > 0 && std::cmp_less(microseconds, kAsGoodAsNever.count())) {
    cancellation.EndBy(Clock::now() + std::chrono::microseconds(microseconds));
  }
  return absl::OkStatus();
}

absl::StatusOr<GraphRequest> DecodeGraphRequest(const inference::ModelInferRequest& message,
                                                const DecodeContext& context) {
  for (const auto& [name, parameter] : message.parameters()) {
    OPSERVE_RETURN_IF_ERROR(UnknownParameter(name, "a graph takes none"));
  }
  GraphRequest request = {.call = {.graph_name = message.model_name()}};
  OPSERVE_RETURN_IF_ERROR(DecodeInputs(message, context, request.call.inputs, request.late_inputs));
  return request;
}

}  // namespace opserve::open_inference
