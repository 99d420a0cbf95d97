// The ONNX importer, and what it compiles. An input is a model file. It must be refused or run,
// within its budget and its deadline, and give sound tensors of the shapes that were inferred.
#include <google/protobuf/text_format.h>

#include "core/element.h"
#include "core/exec/buffer_pool.h"
#include "onnx/model.pb.h"
#include "server/model/import/onnx/model_reader.h"
#include "server/model/import/onnx/onnx_import.h"
#include "server/model/model_engine.h"
#include "tests/fuzz/target.h"

namespace opserve::fuzz {
namespace {

// Small positive values, with 2 for each free dim. Nothing if it is too large.
std::optional<Tensor> InputFor(Tensor input) {
  constexpr size_t kMostBytes = size_t{1} << 16;
  if (HasUnknownRank(input.shape)) input.shape = {2};
  std::ranges::replace(input.shape, kUnknownDim, 2);
  const size_t bytes = ByteSize(input.dtype, input.shape).value_or(SIZE_MAX);
  if (bytes > kMostBytes) return std::nullopt;
  input.data = HeapAllocator().Allocate(bytes).value();
  const size_t size = SizeOf(input.dtype);
  for (size_t i = 0; i < bytes / size; ++i) {
    const auto value = static_cast<int64_t>(input.dtype == DType::kBool ? i % 2 : (i + 1) % 3);
    Require(StoreElement(value, input.dtype, input.data.data() + i * size).ok(), "no input");
  }
  return input;
}

bool Succeeded(const absl::Status& status) {
  Require(!absl::IsInternal(status) && !absl::IsUnknown(status), status.ToString());
  return status.ok();
}

void LoadAndRun(std::string_view file, const Engine& engine) {
  const Cancellation deadline(Clock::now() + std::chrono::milliseconds(200));
  absl::StatusOr<onnx::ModelDef> definition = onnx::ParseModel(
      Buffer::CopyOf(file.data(), file.size()), "/dev/null/model.onnx", engine.allocator());
  if (!Succeeded(definition.status())) return;
  absl::StatusOr<Model> model = onnx::CompileModel(*std::move(definition), engine, deadline);
  if (!Succeeded(model.status())) return;

  GraphCall call = {.graph_name = "m", .time_nodes = true};
  for (const Tensor& declared : model->description().inputs) {
    std::optional<Tensor> input = InputFor(declared);
    if (!input) return;
    call.inputs.push_back(*std::move(input));
  }
  const ModelEngine models(engine,
                           {{"m", {{1, {std::make_shared<const Model>(*std::move(model))}}}}});
  const absl::StatusOr<GraphShapes> shapes = models.Infer(call, deadline);
  const absl::StatusOr<GraphResult> result = models.Run(call, deadline);
  const bool was_inferred = Succeeded(shapes.status());
  if (!Succeeded(result.status())) return;
  for (size_t i = 0; i < result->outputs.size(); ++i) {
    const Tensor& output = result->outputs[i];
    Require(CheckTensor(output).ok(), TypeAndShape(output), " is not sound");
    Require(!was_inferred || ShapeMatches(shapes->outputs[i].shape, output.shape),
            TypeAndShape(output), " is not as inferred");
  }
}

std::string ModelWith(const std::string& nodes, const std::string& more = "") {
  const std::string text = Cat(R"(
      opset_import {version: 18} opset_import {domain: 'own' version: 1}
      graph {
        input {name: 'x' type {tensor_type {elem_type: 1 shape {
          dim {dim_param: 'n'} dim {dim_value: 2} dim {dim_value: 3}}}}}
        initializer {name: 'w' data_type: 1 dims: [3, 1] float_data: [1, 2, 3]}
        initializer {name: 'n' data_type: 7 dims: 1 raw_data: '\2\0\0\0\0\0\0\0'}
        initializer {name: 'go' data_type: 9 int32_data: 1}
        output {name: 'y'})",
                               nodes, "}", more);
  onnx_file::Model model;
  Require(google::protobuf::TextFormat::ParseFromString(text, &model), "a bad seed: ", text);
  return model.SerializeAsString();
}

}  // namespace

void TestOneInput(std::string_view input) {
#if GOOGLE_PROTOBUF_VERSION < 4022000
  const google::protobuf::LogSilencer silencer;
#endif
  static WorkerPool pool(1);
  BufferPool memory(size_t{32} << 20);
  LoadAndRun(input, Engine(BuiltInRegistry().value(), pool, memory));
  Require(memory.usage().in_use == 0, "the model kept memory");
}

// scripts/fuzz adds ONNX's own tests.
std::vector<std::string> Seeds() {
  return {
      ModelWith(R"(node {op_type: 'MatMul' input: ['x', 'w'] output: 'p'}
                   node {op_type: 'Shape' input: 'x' output: 's'}
                   node {op_type: 'Expand' input: ['p', 's'] output: 'e'}
                   node {op_type: 'Softmax' input: 'e' output: 'y' attribute {name: 'axis' type: 2 i: 1}})"),
      ModelWith(R"(node {op_type: 'NonZero' input: 'x' output: 'i'}
                   node {op_type: 'Transpose' input: 'i' output: 't'}
                   node {op_type: 'GatherND' input: ['x', 't'] output: 'y'})"),
      ModelWith(R"(node {op_type: 'Loop' input: ['n', 'go', 'x'] output: ['last', 'y']
                     attribute {name: 'body' type: 5 g {
                       input {name: 'i'} input {name: 'c'} input {name: 'v'}
                       node {op_type: 'Concat' input: ['v', 'x'] output: 'u' attribute {name: 'axis' type: 2}}
                       node {op_type: 'If' input: 'c' output: 'z'
                         attribute {name: 'then_branch' type: 5 g {output {name: 'w'}}}
                         attribute {name: 'else_branch' type: 5 g {output {name: 'x'}}}}
                       output {name: 'c'} output {name: 'u'} output {name: 'z'}}}})"),
      ModelWith(R"(node {op_type: 'Scan' input: 'x' output: 'y'
                     attribute {name: 'num_scan_inputs' type: 2 i: 1}
                     attribute {name: 'scan_output_axes' type: 7 ints: -1}
                     attribute {name: 'body' type: 5 g {input {name: 'r'} output {name: 'r'}}}})"),
      ModelWith(
          R"(node {op_type: 'F' domain: 'own' input: 'x' output: 'y'
                     attribute {name: 'a' type: 1 f: 0.5}})",
          R"(functions {name: 'F' domain: 'own' input: 'a' output: 'b' opset_import {version: 13}
                     node {op_type: 'LeakyRelu' input: 'a' output: 'b'
                       attribute {name: 'alpha' ref_attr_name: 'a'}}})"),
  };
}

}  // namespace opserve::fuzz
