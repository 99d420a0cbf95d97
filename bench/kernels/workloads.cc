#include "bench/kernels/workloads.h"

#include <random>

#include "core/element.h"

namespace opserve::bench {
namespace {

Workload Make(const char* name, const char* op_type, DType dtype, const std::vector<Dims>& shapes,
              const AttrMap& attrs = {}) {
  return {name, [=] {
            OpCall call = {.op_type = op_type, .attrs = attrs};
            for (const Dims& shape : shapes) call.inputs.push_back(RandomTensor(dtype, shape));
            return call;
          }};
}

}  // namespace

std::vector<Workload> Workloads() {
  using enum DType;
  const Dims small = {kSmallCount};
  const Dims large = {kLargeCount};
  const AttrMap first_axis = {{"axes", std::vector<int64_t>{0}}};
  return {
      Make("Acos/4M", "Acos", kFloat, {large}),
      Make("Acos/16", "Acos", kFloat, {small}),
      Make("Acos/4M/float16", "Acos", kFloat16, {large}),
      Make("Add/16", "Add", kFloat, {small, small}),
      Make("Add/4M", "Add", kFloat, {large, large}),
      Make("Add/2048x2048+2048", "Add", kFloat, {{2048, 2048}, {2048}}),
      Make("Add/1Mx4+4", "Add", kFloat, {{1 << 20, 4}, {4}}),
      Make("Add/1Mx4+1Mx1", "Add", kFloat, {{1 << 20, 4}, {1 << 20, 1}}),
      Make("AddBlockCust/4M", "AddBlockCust", kFloat, {large, large}),
      Make("Less/4M/float16", "Less", kFloat16, {large, large}),
      Make("SoftmaxV2/4096x1024", "SoftmaxV2", kFloat, {{4096, 1024}}),
      Make("SoftmaxV2/4096x1024/axis0", "SoftmaxV2", kFloat, {{4096, 1024}}, first_axis),
      Make("SoftmaxV2/400000x10", "SoftmaxV2", kFloat, {{400'000, 10}}),
      Make("UniqueCust/1M/int64", "UniqueCust", kInt64, {{1 << 20}}),
      Make("MatrixDeterminant/100000x4x4", "MatrixDeterminant", kFloat, {{100'000, 4, 4}}),
  };
}

Tensor RandomTensor(DType dtype, const Dims& shape) {
  static std::mt19937_64 random(1);
  std::uniform_real_distribution<double> real(-1, 1);
  const bool is_float = KindOf(dtype) == DTypeKind::kFloat;
  const Buffer data = HeapAllocator().Allocate(ByteSize(dtype, shape).value()).value();
  for (size_t offset = 0; offset < data.size(); offset += SizeOf(dtype)) {
    const Element value = is_float ? Element(real(random)) : Element(random() % 100'000);
    StoreElement(value, dtype, data.data() + offset).IgnoreError();
  }
  return {.dtype = dtype, .shape = shape, .data = data};
}

}  // namespace opserve::bench
