#include <algorithm>
#include <cstring>
#include <utility>

#include "tests/kernels/ops/sweep_plans.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

using enum DType;

// About half of the elements repeat an earlier one.
Tensor TensorWithTies(DType dtype, const Dims& shape, Random& random) {
  Tensor x = RandomTensor(dtype, shape, 100, random);
  const size_t size = SizeOf(dtype);
  const size_t count = x.data.size() / size;
  std::byte* data = x.data.data();
  for (size_t i = 1; i < count; ++i) {
    if (random() % 2 == 0) std::memcpy(data + i * size, data + random() % i * size, size);
  }
  return x;
}

Calls UniqueCalls(DType dtype, Random& random) {
  Calls calls;
  for (const Dims& shape : EdgeShapes(16)) {
    const Tensor x = TensorWithTies(dtype, shape, random);
    calls.push_back(CallOf({x}));
    calls.push_back(CallOf({x}, {{"out_idx", kInt64}}));
  }
  return calls;
}

Calls UniqueVectorCalls(DType dtype, Random& random) {
  Calls calls;
  for (const int64_t length : {0, 1, 17, 2048, 2049}) {
    calls.push_back(CallOf({TensorWithTies(dtype, {length}, random)},
                           {{"out_idx", length % 2 == 0 ? kInt32 : kInt64}}));
  }
  return calls;
}

// About a quarter of the elements are not zero.
Tensor SparseTensor(DType dtype, const Dims& shape, Random& random) {
  Tensor x = RandomTensor(dtype, shape, 100, random);
  const size_t size = SizeOf(dtype);
  for (size_t at = 0; at < x.data.size(); at += size) {
    if (random() % 4 != 0) std::memset(x.data.data() + at, 0, size);
  }
  return x;
}

Calls WhereCalls(DType dtype, Random& random) {
  std::vector<Dims> shapes = {{}, {3, 0, 2}, {1, 1}, {63}, {64}, {3, 5, 7}};
  if (dtype == kBool) shapes.insert(shapes.end(), {{4097}, {65536}, {363, 363}});
  Calls calls;
  for (const Dims& shape : shapes) calls.push_back(CallOf({SparseTensor(dtype, shape, random)}));
  return calls;
}

Calls NonZeroCalls(DType dtype, Random& random) {
  Calls calls = WhereCalls(dtype, random);
  for (OpCall& call : calls) {
    call.attrs = {{"transpose", random() % 2 == 0}, {"dtype", random() % 2 == 0 ? kInt32 : kInt64}};
  }
  return calls;
}

Calls MaskedSelectCalls(DType dtype, Random& random) {
  std::vector<std::pair<Dims, Dims>> pairs = {
      {{}, {}}, {{0, 3}, {3}}, {{65}, {65}}, {{3, 5, 7}, {5, 1}}, {{4, 1}, {2, 1, 9}}};
  if (dtype == kFloat) pairs.insert(pairs.end(), {{{65537}, {65537}}, {{363, 1}, {363}}});
  Calls calls;
  for (const auto& [x, mask] : pairs) {
    calls.push_back(
        CallOf({RandomTensor(dtype, x, 100, random), SparseTensor(kBool, mask, random)}));
  }
  return calls;
}

// Long enough to be cut into pieces.
constexpr int64_t kLongLine = (1 << 18) + 1;

Calls SortCalls(DType dtype, Random& random) {
  std::vector<std::pair<Dims, int64_t>> cases = {{{0}, 0},       {{3, 0, 2}, 0}, {{1}, -1},
                                                 {{3, 5, 7}, 1}, {{129}, -1},    {{128, 2}, 0}};
  if (dtype == kFloat) cases.insert(cases.end(), {{{33, 65}, 1}, {{kLongLine}, 0}});
  Calls calls;
  for (const auto& [shape, axis] : cases) {
    calls.push_back(CallOf({TensorWithTies(dtype, shape, random)},
                           {{"axis", axis}, {"descending", random() % 2 == 0}}));
  }
  return calls;
}

Calls TopKCalls(DType dtype, Random& random) {
  Calls calls;
  const auto add = [&](const Dims& shape, int64_t dim, int32_t k) {
    calls.push_back(
        CallOf({TensorWithTies(dtype, shape, random), k % 2 == 0 ? I32({}, {k}) : I64({1}, {k})},
               {{"dim", dim}, {"largest", random() % 2 == 0}, {"sorted", random() % 2 == 0}}));
  };
  add({0}, 0, 0);
  add({0, 3}, 1, 2);
  add({1}, -1, 1);
  add({3, 5, 7}, -2, 4);
  add({385}, 0, 3);
  add({256, 3}, 0, 8);
  if (dtype == kFloat) add({70, 513}, 1, 5);
  if (dtype == kInt16) add({kLongLine}, 0, 50);
  return calls;
}

const bool kSearchPlansAdded = AddSweepPlans({
    {.op_type = "UniqueCust", .make_calls = UniqueCalls, .reference = ReferenceUnique},
    {.op_type = "Unique", .make_calls = UniqueVectorCalls, .reference = ReferenceUnique},
    {.op_type = "UniqueWithCounts", .make_calls = UniqueVectorCalls},
    {.op_type = "Where", .make_calls = WhereCalls},
    {.op_type = "NonZero", .make_calls = NonZeroCalls},
    {.op_type = "MaskedSelect", .make_calls = MaskedSelectCalls},
    {.op_type = "Sort", .make_calls = SortCalls},
    {.op_type = "TopKV2", .make_calls = TopKCalls},
});

}  // namespace
}  // namespace opserve::testing
