#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "tests/kernels/ops/references.h"

namespace opserve::testing {

inline void ExpectOutputs(const std::vector<Tensor>& outputs, const Expectation& expectation) {
  ASSERT_EQ(outputs.size(), expectation.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Exact& exact = expectation.outputs[i];
    ASSERT_EQ(TypeAndShape(outputs[i]), TypeAndShape({.dtype = exact.dtype, .shape = exact.shape}));
    const Error error = WorstError(outputs[i], exact.values, expectation.least_magnitude);
    EXPECT_LE(error.ulps, expectation.max_ulps)
        << outputs[i].name << "[" << error.index << "] is " << NumbersOf(outputs[i])[error.index]
        << ", not " << exact.values[error.index];
  }
}

}  // namespace opserve::testing
