#include "server/model/import/onnx/model_reader.h"

#include <fstream>

#include "core/status.h"
#include "core/text/text.h"
#include "server/model/import/onnx/tensor_reader.h"
#include "server/model/limits.h"

namespace opserve::onnx {
namespace {

// The format's numbers for them.
enum AttributeKind {
  kFloatKind = 1,
  kIntKind,
  kStringKind,
  kTensorKind,
  kGraphKind,
  kFloatsKind,
  kIntsKind,
  kStringsKind,
  kTensorsKind,
};

std::string DomainOf(const std::string& name) { return name == "ai.onnx" ? "" : name; }

template <typename Imports>
Opsets OpsetsOf(const Imports& imports) {
  Opsets opsets;
  for (const onnx_file::OpsetImport& each : imports)
    opsets[DomainOf(each.domain())] = each.version();
  return opsets;
}

ValueDef ValueOf(const onnx_file::ValueInfo& message) {
  ValueDef value = {{.name = message.name(), .shape = {kUnknownRank}}, {}};
  const onnx_file::ValueInfo::Type& type = message.type();
  if (type.has_sequence_type()) value.flaw = InvalidArgument("sequences are not supported");
  if (type.has_map_type()) value.flaw = InvalidArgument("maps are not supported");
  if (type.has_optional_type()) value.flaw = InvalidArgument("optional values are not supported");
  if (type.has_sparse_tensor_type())
    value.flaw = InvalidArgument("sparse tensors are not supported");
  if (type.tensor_type().elem_type() == 0) return value;

  const absl::StatusOr<DType> dtype = DTypeOfNumber(type.tensor_type().elem_type());
  value.flaw = dtype.status();
  value.description.dtype = dtype.value_or(DType::kUndefined);
  if (!type.tensor_type().has_shape()) return value;
  value.description.shape.clear();
  for (const onnx_file::ValueInfo::Dim& dim : type.tensor_type().shape().dim()) {
    const bool is_fixed = dim.has_dim_value() && dim.dim_value() >= 0;
    value.description.shape.push_back(is_fixed ? dim.dim_value() : kUnknownDim);
    value.dim_names.push_back(dim.dim_param());
  }
  return value;
}

class DefinitionReader {
 public:
  explicit DefinitionReader(TensorReader& tensors) : tensors_(tensors) {}

  absl::StatusOr<ModelDef> ReadModel(const onnx_file::Model& message) {
    ModelDef model;
    model.description = Printable(message.doc_string(), limits::kMaxNameBytes);
    model.opsets = OpsetsOf(message.opset_import());
    OPSERVE_ASSIGN_OR_RETURN(model.graph, ReadGraph(message.graph()));
    for (const onnx_file::Function& function : message.functions()) {
      OPSERVE_ASSIGN_OR_RETURN(
          (model.functions[{DomainOf(function.domain()), function.name(), function.overload()}]),
          ReadFunction(function));
    }
    return model;
  }

 private:
  absl::StatusOr<FunctionDef> ReadFunction(const onnx_file::Function& message) {
    FunctionDef function;
    function.opsets = OpsetsOf(message.opset_import());
    for (const std::string& name : message.input()) function.body.inputs.push_back({{name}, {}});
    for (const std::string& name : message.output()) function.body.outputs.push_back({{name}, {}});
    OPSERVE_RETURN_IF_ERROR(ReadNodes(message.node(), function.body));
    NodeDef holder;
    for (const onnx_file::Attribute& each : message.attribute_defaults()) {
      OPSERVE_RETURN_IF_ERROR(ReadAttribute(each, holder));
    }
    OPSERVE_RETURN_IF_ERROR(WithContext(Cat("function ", Quote(message.name())), holder.flaw));
    function.defaults = std::move(holder.attrs);
    return function;
  }

  absl::StatusOr<GraphDef> ReadGraph(const onnx_file::Graph& message) {
    if (message.sparse_initializer_size() > 0) {
      return InvalidArgument("sparse initializers are not supported");
    }
    GraphDef graph;
    OPSERVE_RETURN_IF_ERROR(ReadNodes(message.node(), graph));
    for (const onnx_file::ValueInfo& input : message.input())
      graph.inputs.push_back(ValueOf(input));
    for (const onnx_file::ValueInfo& output : message.output()) {
      graph.declared[output.name()] = graph.outputs.emplace_back(ValueOf(output)).description;
    }
    for (const onnx_file::ValueInfo& inner : message.value_info()) {
      graph.declared.emplace(inner.name(), ValueOf(inner).description);
    }
    for (const onnx_file::Tensor& initializer : message.initializer()) {
      absl::StatusOr<Tensor> tensor = tensors_.Read(initializer);
      if (!tensor.ok()) {
        return WithContext(Cat("initializer ", Quote(initializer.name())), tensor.status());
      }
      graph.initializers.push_back(*std::move(tensor));
    }
    return graph;
  }

  absl::Status ReadNodes(const google::protobuf::RepeatedPtrField<onnx_file::Node>& messages,
                         GraphDef& graph) {
    node_count_ += messages.size();
    if (node_count_ > limits::kMaxModelNodes) {
      return InvalidArgument("it has more than the limit of ", limits::kMaxModelNodes, " nodes");
    }
    graph.nodes.reserve(messages.size());
    for (const onnx_file::Node& message : messages) {
      NodeDef& node = graph.nodes.emplace_back();
      node.name = message.name();
      node.op_type = message.op_type();
      node.domain = DomainOf(message.domain());
      node.overload = message.overload();
      node.inputs.assign(message.input().begin(), message.input().end());
      node.outputs.assign(message.output().begin(), message.output().end());
      for (const onnx_file::Attribute& attribute : message.attribute()) {
        OPSERVE_RETURN_IF_ERROR(ReadAttribute(attribute, node));
      }
    }
    return absl::OkStatus();
  }

  // What is wrong with a value becomes the node's flaw, so that unsupported operators are named
  // first.
  absl::Status ReadAttribute(const onnx_file::Attribute& message, NodeDef& node) {
    const std::string& name = message.name();
    if (!message.ref_attr_name().empty()) {
      node.references[name] = message.ref_attr_name();
    } else if (message.type() == kGraphKind) {
      OPSERVE_ASSIGN_OR_RETURN(GraphDef graph, ReadGraph(message.g()));
      node.graphs[name] = std::make_shared<const GraphDef>(std::move(graph));
    } else if (absl::StatusOr<Attr> value = ValueIn(message); value.ok()) {
      node.attrs[name] = *std::move(value);
    } else {
      node.flaw.Update(WithContext(Cat("attribute ", Quote(name)), value.status()));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Attr> ValueIn(const onnx_file::Attribute& message) {
    switch (message.type()) {
      case kFloatKind:
        return message.f();
      case kIntKind:
        return message.i();
      case kStringKind:
        return message.s();
      case kTensorKind:
        return tensors_.Read(message.t());
      case kFloatsKind:
        return std::vector<float>(message.floats().begin(), message.floats().end());
      case kIntsKind:
        return std::vector<int64_t>(message.ints().begin(), message.ints().end());
      case kStringsKind:
        return std::vector<std::string>(message.strings().begin(), message.strings().end());
      case kTensorsKind: {
        std::vector<Tensor> tensors;
        for (const onnx_file::Tensor& each : message.tensors()) {
          OPSERVE_ASSIGN_OR_RETURN(tensors.emplace_back(), tensors_.Read(each));
        }
        return tensors;
      }
      default:
        return InvalidArgument("its kind, number ", message.type(), ", is not supported");
    }
  }

  TensorReader& tensors_;
  size_t node_count_ = 0;
};

// What users most often have in a model's place. Empty if it is none of those.
std::string_view WhatItIs(std::string_view start) {
  constexpr size_t kSafetensorsLength = 8;
  if (start.empty()) return "the file is empty";
  if (start.starts_with("version https://git-lfs")) {
    return "it is a Git LFS pointer, not the model; fetch that with `git lfs pull`";
  }
  if (start.starts_with("PK\x03\x04") || start.starts_with("\x80\x02") ||
      start.starts_with("\x80\x04")) {
    return "it is a zip archive or a pickle, as PyTorch saves; export it with torch.onnx.export";
  }
  if (start.size() > kSafetensorsLength &&
      start.substr(kSafetensorsLength - 2).starts_with(std::string_view("\0\0{", 3))) {
    return "it is a .safetensors file, which has weights but no graph; export the model to ONNX";
  }
  if (start.starts_with('<') || start.starts_with('{')) return "it is text, not an ONNX model";
  return "";
}

}  // namespace

absl::StatusOr<ModelDef> ParseModel(Buffer bytes, const std::filesystem::path& path,
                                    Allocator& allocator) {
  const std::string_view other_kind = WhatItIs({bytes.As<char>().data(), bytes.size()});
  if (!other_kind.empty()) return InvalidArgument(other_kind);
  ByteChain chain(bytes.shared_data());
  chain.Append(std::exchange(bytes, {}).As<const std::byte>());

  onnx_file::Model message;
  absl::StatusOr<Payloads> payloads =
      ParseMessage(std::move(chain), message, /*parse_whole_bytes=*/0, kModelBounds);
  if (absl::IsResourceExhausted(payloads.status())) return payloads.status();
  if (!payloads.ok() || !message.has_graph() || message.opset_import().empty()) {
    return InvalidArgument("it is no ONNX model, or is truncated");
  }
  if (message.training_info_size() > 0) return InvalidArgument("training is not supported");
  TensorReader tensors(path, *std::move(payloads), allocator);
  OPSERVE_ASSIGN_OR_RETURN(ModelDef model, DefinitionReader(tensors).ReadModel(message));
  model.files = tensors.external_files();
  return model;
}

absl::StatusOr<ModelDef> ReadModelFile(const std::filesystem::path& path, Allocator& allocator) {
  constexpr size_t kMostBytes = (size_t{2} << 30) - 2;
  const FileStamp stamp = FileStamp::Of(path);
  std::error_code error;
  const size_t size = std::filesystem::file_size(path, error);
  if (error) return InvalidArgument(error.message());
  std::ifstream file(path, std::ios::binary);
  if (!file) return InvalidArgument(std::generic_category().message(errno));

  std::array<char, 32> start{};
  file.read(start.data(), start.size());
  const std::string_view other_kind = WhatItIs({start.data(), static_cast<size_t>(file.gcount())});
  if (!other_kind.empty()) return InvalidArgument(other_kind);
  if (size > kMostBytes)
    return InvalidArgument("it has 2 GiB or more; save its weights as external data");

  OPSERVE_ASSIGN_OR_RETURN(Buffer bytes, allocator.Allocate(size));
  file.clear();
  file.seekg(0).read(bytes.As<char>().data(), static_cast<std::streamsize>(size));
  if (!file) return InvalidArgument("it cannot be read to its end");
  OPSERVE_ASSIGN_OR_RETURN(ModelDef model, ParseModel(std::move(bytes), path, allocator));
  model.files.insert(model.files.begin(), stamp);
  return model;
}

}  // namespace opserve::onnx
