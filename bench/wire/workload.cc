#include "bench/wire/workload.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <random>

#include "bench/wire/fail.h"
#include "opserve/v1/op_service.pb.h"

namespace opserve::bench {
namespace {

std::string EncodeRequest(const char* op_type, const std::vector<size_t>& shape,
                          const std::vector<float>& values) {
  v1::RunOpRequest request;
  request.set_op_type(op_type);
  v1::Tensor& input = *request.add_inputs();
  input.set_dtype(v1::DT_FLOAT);
  for (const size_t dim : shape) input.add_shape(static_cast<int64_t>(dim));
  input.set_data(values.data(), values.size() * sizeof(float));
  return request.SerializeAsString();
}

std::vector<float> DecodeOutput(const std::string& answer) {
  v1::RunOpResponse response;
  if (!response.ParseFromString(answer)) Fail("the answer is not a RunOpResponse");
  std::string data;
  for (const v1::OutputChunk& chunk : response.outputs()) {
    if (chunk.offset() != data.size()) Fail("the answer's chunks are out of order");
    data += chunk.data();
  }
  std::vector<float> values(data.size() / sizeof(float));
  std::memcpy(values.data(), data.data(), values.size() * sizeof(float));
  return values;
}

}  // namespace

Workload Workload::Acos(size_t bytes) {
  std::minstd_rand random(1);
  std::uniform_real_distribution<float> domain(-1, 1);
  std::vector<float> x(bytes / sizeof(float));
  std::ranges::generate(x, [&] { return domain(random); });
  std::vector<float> y(x.size());
  std::ranges::transform(x, y.begin(), [](float value) { return std::acos(value); });
  return {EncodeRequest("Acos", {x.size()}, x), std::move(y)};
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
  return {EncodeRequest("MatrixDeterminant", {batch, kOrder, kOrder}, x),
          std::vector<float>(batch, 2)};
}

void Workload::CheckLength(size_t answer_bytes) const {
  // Chunk headers and timings make the exact length vary.
  const size_t data_bytes = expected.size() * sizeof(float);
  const size_t most_bytes = data_bytes + 128 + (data_bytes >> 14U);
  if (answer_bytes < data_bytes || answer_bytes > most_bytes) {
    Fail("an answer has ", answer_bytes, " bytes, for an output of ", data_bytes);
  }
}

void Workload::CheckValues(const std::string& answer) const {
  if (is_echo) {
    if (answer != request) Fail("the echo differs from the request");
    return;
  }
  constexpr float kRelativeTolerance = 1e-4F;
  const std::vector<float> got = DecodeOutput(answer);
  if (got.size() != expected.size()) Fail("got ", got.size(), " elements, not ", expected.size());
  for (size_t i = 0; i < got.size(); ++i) {
    const bool is_close = std::abs(got[i] - expected[i]) <= kRelativeTolerance * expected[i];
    if (!is_close) Fail("element ", i, " is ", got[i], ", not ", expected[i]);
  }
}

}  // namespace opserve::bench
