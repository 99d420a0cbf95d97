#include "bench/wire/workload.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <string_view>

#include "bench/wire/fail.h"
#include "inference/open_inference.pb.h"
#include "opserve/v1/op_service.pb.h"

namespace opserve::bench {
namespace {

OpCall CallOn(const char* op_type, Dims shape, std::vector<float> x) {
  return {op_type,
          {{.dtype = DType::kFloat, .shape = std::move(shape), .data = Buffer::Of(std::move(x))}}};
}

std::string OutputOfRunOp(const std::string& answer) {
  v1::RunOpResponse response;
  if (!response.ParseFromString(answer)) Fail("the answer is not a RunOpResponse");
  std::string data;
  for (const v1::OutputChunk& chunk : response.outputs()) {
    if (chunk.offset() != data.size()) Fail("the answer's chunks are out of order");
    data += chunk.data();
  }
  return data;
}

std::string OutputOfModelInfer(const std::string& answer) {
  inference::ModelInferResponse response;
  if (!response.ParseFromString(answer) || response.raw_output_contents_size() != 1) {
    Fail("the answer is not a ModelInferResponse with one raw output");
  }
  return response.raw_output_contents(0);
}

}  // namespace

Workload Workload::Acos(size_t bytes) {
  std::minstd_rand random(1);
  std::uniform_real_distribution<float> domain(-1, 1);
  std::vector<float> x(bytes / sizeof(float));
  std::ranges::generate(x, [&] { return domain(random); });
  std::vector<float> y(x.size());
  std::ranges::transform(x, y.begin(), [](float value) { return std::acos(value); });
  return {CallOn("Acos", {std::ssize(x)}, x), std::move(y)};
}

Workload Workload::Echo(size_t bytes) {
  Workload workload = Acos(bytes);
  workload.is_echo = true;
  return workload;
}

Workload Workload::Determinants(size_t bytes) {
  constexpr size_t kOrder = 1024;
  const size_t batch = std::max<size_t>(bytes / (kOrder * kOrder * sizeof(float)), 1);
  // The identity plus 1/n everywhere is dense, and its determinant is 2.
  std::vector<float> x(batch * kOrder * kOrder, 1.0F / kOrder);
  for (size_t row = 0; row < batch * kOrder; ++row) x[(row * kOrder) + (row % kOrder)] += 1;
  return {CallOn("MatrixDeterminant", {static_cast<int64_t>(batch), kOrder, kOrder}, x),
          std::vector<float>(batch, 2)};
}

Workload Workload::AsModelInfer() const {
  const Tensor& x = call.inputs.front();
  inference::ModelInferRequest message;
  message.set_model_name(call.op_type);
  inference::ModelInferRequest::InferInputTensor& input = *message.add_inputs();
  input.set_name("x");
  input.set_datatype("FP32");
  input.mutable_shape()->Add(x.shape.begin(), x.shape.end());
  message.add_raw_input_contents(x.data.data(), x.data.size());
  return {call, expected, methods::kModelInfer, message.SerializeAsString()};
}

void Workload::CheckLength(size_t answer_bytes) const {
  // Chunk headers and timings make the exact length vary.
  const size_t data_bytes = expected.size() * sizeof(float);
  const size_t most_bytes = data_bytes + 128 + (data_bytes >> 14U);
  if (answer_bytes < data_bytes || answer_bytes > most_bytes) {
    Fail("an answer has ", answer_bytes, " bytes, for an output of ", data_bytes);
  }
}

void Workload::CheckAnswer(const std::string& answer) const {
  if (is_echo) {
    if (answer != request) Fail("the echo differs from the request");
    return;
  }
  const bool is_run_op = std::string_view(method) == methods::kRunOp;
  const std::string data = is_run_op ? OutputOfRunOp(answer) : OutputOfModelInfer(answer);
  CheckValues(Buffer::CopyOf(data.data(), data.size()).As<float>());
}

void Workload::CheckValues(std::span<const float> got) const {
  constexpr float kRelativeTolerance = 1e-4F;
  if (got.size() != expected.size()) Fail("got ", got.size(), " elements, not ", expected.size());
  for (size_t i = 0; i < got.size(); ++i) {
    const bool is_close = std::abs(got[i] - expected[i]) <= kRelativeTolerance * expected[i];
    if (!is_close) Fail("element ", i, " is ", got[i], ", not ", expected[i]);
  }
}

}  // namespace opserve::bench
