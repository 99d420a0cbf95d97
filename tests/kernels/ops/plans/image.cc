#include <string>
#include <utility>

#include "tests/kernels/ops/sweep_plans.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

using enum DType;

Calls SuppressionCalls(DType dtype, Random& random) {
  Calls calls;
  for (const int32_t count : {0, 1, 16, 17, 300}) {
    calls.push_back(CallOf({RandomTensor(dtype, {count, 4}, 10, random),
                            RandomTensor(dtype, {count}, 1, random),
                            count % 2 == 0 ? I32({}, {100}) : I64({1}, {count / 2}),
                            TensorOf(dtype, {}, {0.4L}), TensorOf(dtype, {1}, {-0.75L})}));
  }
  return calls;
}

// Images, and the sizes that they become.
std::vector<std::pair<Dims, Tensor>> ImagesAndSizes(DType dtype) {
  std::vector<std::pair<Dims, Tensor>> cases = {{{2, 3, 3, 0}, I32({2}, {2, 2})},
                                                {{1, 1, 1, 1}, I64({2}, {1, 1})},
                                                {{2, 5, 7, 3}, I32({2}, {9, 4})},
                                                {{1, 4, 3, 17}, I64({2}, {1, 5})}};
  if (dtype == kFloat) cases.emplace_back(Dims{1, 40, 50, 2}, I32({2}, {65, 257}));
  if (dtype == kUint8) cases.emplace_back(Dims{1, 2, 9, 1}, I32({2}, {3, 8193}));
  return cases;
}

Calls ResizeCalls(DType dtype, Random& random) {
  Calls calls;
  for (const auto& [shape, size] : ImagesAndSizes(dtype)) {
    const uint64_t alignment = random() % 3;
    calls.push_back(
        CallOf({RandomTensor(dtype, shape, 300, random), size},
               {{"align_corners", alignment == 1}, {"half_pixel_centers", alignment == 2}}));
  }
  Tensor planar = RandomTensor(dtype, {2, 3, 4, 5}, 300, random);
  planar.format = Format::kNchw;
  calls.push_back(CallOf({planar, I32({2}, {7, 3})}));
  return calls;
}

Calls BilinearCalls(DType dtype, Random& random) {
  Calls calls = ResizeCalls(dtype, random);
  for (OpCall& call : calls) call.attrs["dtype"] = random() % 2 == 0 ? kFloat : kUint8;
  return calls;
}

Calls CropCalls(DType dtype, Random& random) {
  Calls calls = {CallOf(
      {Zeros(dtype, {0, 2, 2, 1}), Zeros(kFloat, {0, 4}), Zeros(kInt64, {0}), I32({2}, {2, 2})})};
  for (const auto& [shape, size] : ImagesAndSizes(dtype)) {
    calls.push_back(
        CallOf({RandomTensor(dtype, shape, 300, random),
                F32({2, 4}, {0.1F, -0.2F, 1.1F, 0.9F, 1, 0.7F, 0, 0.2F}), I32({2}, {-1, 0}), size},
               {{"method", std::string(random() % 2 == 0 ? "bilinear" : "nearest")},
                {"extrapolation_value", 1.5F}}));
  }
  return calls;
}

const bool kImagePlansAdded = AddSweepPlans({
    {.op_type = "NonMaxSuppressionV3", .make_calls = SuppressionCalls},
    {.op_type = "ResizeBilinearV2", .make_calls = BilinearCalls},
    {.op_type = "ResizeNearestNeighborV2", .make_calls = ResizeCalls},
    {.op_type = "CropAndResize", .make_calls = CropCalls},
});

}  // namespace
}  // namespace opserve::testing
