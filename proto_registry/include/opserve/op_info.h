// An operator's description and op info, stated in C++ beside its shape function:
//
//   OPSERVE_OP_INFO(AddBlockCust)
//       .Description("y = x1 + x2, in blocks.")
//       .Set("flagSupportBlockDim", "True")
//       .Set("functionName", "RunCpuKernelWithBlock");
#pragma once

#include <cstdint>
#include <string>

#include "opserve/export.h"

namespace opserve {

class OPSERVE_API OpInfoBuilder {
 public:
  explicit OpInfoBuilder(const char* op_type) : op_type_(op_type) {}

  // Takes the keys of an op info file, with or without "opInfo.". A bad value is an error when the
  // operator is loaded.
  OpInfoBuilder& Set(const std::string& key, const std::string& value);

  // What DescribeOp serves. Its first line is the summary in ListOps.
  OpInfoBuilder& Description(const std::string& text) { return Set("description", text); }

  // In place of a shape function: "like x", "broadcast as bool", "like x, scalar as int64".
  OpInfoBuilder& Outputs(const std::string& rules) { return Set("outputs", rules); }

  // Promises that the kernel writes all of each output, and reads no scratch that it has not
  // written. A built-in's are then not zeroed first; a plugin's always are.
  OpInfoBuilder& WritesEveryByte() { return Set("writesEveryByte", "True"); }

  // The kernel gets no output memory until it calls AllocateOutput or ShareInputAsOutput.
  OpInfoBuilder& AllocatesOutputs() { return Set("allocatesOutputs", "True"); }

  // The work for each input and output element, where a vectorized addition is 1 and a scalar
  // libm call about 30. It sizes blocks and picks a queue; it never changes a result.
  OpInfoBuilder& CostPerElement(int64_t cost) {
    return Set("costPerElement", std::to_string(cost));
  }

 private:
  const char* op_type_;
};

}  // namespace opserve

#define OPSERVE_OP_INFO(type)                                                   \
  static const ::opserve::OpInfoBuilder OPSERVE_UNIQUE_NAME(opserve_op_info_) = \
      ::opserve::OpInfoBuilder(#type)
