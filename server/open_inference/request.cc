#include "server/open_inference/request.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "core/limits.h"
#include "core/status.h"
#include "core/text/attr_text.h"
#include "core/text/element_text.h"
#include "core/text/notation.h"
#include "core/text/text.h"
#include "proto_registry/attr_binding.h"
#include "protos/call_codec.h"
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

absl::Status TranslateInputParameter(const std::string& name, const InferParameter& parameter,
                                     v1::Tensor& tensor) {
  if (name != "format") return UnknownParameter(name, "an input takes only \"format\"");
  OPSERVE_ASSIGN_OR_RETURN(const Format format, ParseFormatName(parameter.string_param()));
  tensor.set_format(EncodeFormat(format));
  return absl::OkStatus();
}

void TranslateContents(const inference::InferTensorContents& contents, v1::Tensor& tensor) {
  const auto append = [](const auto& values, auto* list) {
    list->Add(values.begin(), values.end());
  };
  append(contents.bool_contents(), tensor.mutable_bool_values());
  append(contents.int_contents(), tensor.mutable_int_values());
  append(contents.int64_contents(), tensor.mutable_int_values());
  append(contents.uint_contents(), tensor.mutable_uint_values());
  append(contents.uint64_contents(), tensor.mutable_uint_values());
  append(contents.fp32_contents(), tensor.mutable_float_values());
  append(contents.fp64_contents(), tensor.mutable_float_values());
}

absl::Status TranslateInput(const Input& input, std::string* raw, v1::Tensor& tensor) {
  OPSERVE_ASSIGN_OR_RETURN(const DType dtype, ParseDatatype(input.datatype()));
  tensor.set_name(input.name());
  tensor.set_dtype(EncodeDType(dtype));
  *tensor.mutable_shape() = input.shape();
  for (const auto& [name, parameter] : input.parameters()) {
    OPSERVE_RETURN_IF_ERROR(TranslateInputParameter(name, parameter, tensor));
  }
  if (raw == nullptr) {
    TranslateContents(input.contents(), tensor);
  } else if (input.contents().ByteSizeLong() > 0) {
    return InvalidArgument("has `contents`, which cannot be mixed with `raw_input_contents`");
  } else {
    tensor.set_data(std::move(*raw));
  }
  return absl::OkStatus();
}

absl::Status TranslateTensors(inference::ModelInferRequest& request, TensorMessages& inputs) {
  if (std::cmp_greater(request.inputs_size(), limits::kMaxInputs)) {
    return InvalidArgument(request.inputs_size(), " inputs are above the limit of ",
                           limits::kMaxInputs);
  }
  for (int i = 0; i < request.inputs_size(); ++i) {
    const Input& input = request.inputs(i);
    std::string* const raw =
        i < request.raw_input_contents_size() ? request.mutable_raw_input_contents(i) : nullptr;
    if (const absl::Status status = TranslateInput(input, raw, *inputs.Add()); !status.ok()) {
      return WithContext(Cat("input ", Quote(input.name())), status);
    }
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

absl::Status Translate(inference::ModelInferRequest& request, const Prototype& prototype,
                       v1::RunOpRequest& call) {
  call.set_op_type(prototype.op_type);
  size_t text_bytes = 0;
  for (const auto& [name, parameter] : request.parameters()) {
    const AttrSpec* const spec = prototype.FindAttr(name);
    if (spec == nullptr && IsReserved(name)) continue;
    if (spec == nullptr) return UnknownAttr(prototype, name);
    text_bytes += parameter.string_param().size();
    if (text_bytes > kMostParameterBytes) {
      return InvalidArgument("the parameters' text is above the limit of ",
                             FormatBytes(kMostParameterBytes));
    }
    const absl::StatusOr<Attr> attr = AttrOf(parameter, spec->type);
    if (!attr.ok()) return WithContext(Cat("parameter ", Quote(name)), attr.status());
    EncodeAttr(*attr, (*call.mutable_attrs())[name]);
  }
  return TranslateTensors(request, *call.mutable_inputs());
}

absl::Status Translate(inference::ModelInferRequest& request, v1::RunGraphRequest& call) {
  call.set_graph_name(request.model_name());
  for (const auto& [name, parameter] : request.parameters()) {
    OPSERVE_RETURN_IF_ERROR(UnknownParameter(name, "a graph takes none"));
  }
  return TranslateTensors(request, *call.mutable_inputs());
}

}  // namespace opserve::open_inference
