#include "tests/kernels/ops/sweep_plans.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

const bool kAdded = AddSweepPlans({
    {.op_type = "Add", .make_calls = BroadcastCalls, .reference = ReferenceAdd},
    {.op_type = "AddBlockCust", .make_calls = SameShapeCalls, .reference = ReferenceAdd},
    {.op_type = "Less", .make_calls = BroadcastCalls, .reference = ReferenceLess},
});

}  // namespace
}  // namespace opserve::testing
