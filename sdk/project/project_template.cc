#include "sdk/project/project_template.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

namespace opserve::cli {
namespace {

constexpr const char* kPrototype = R"(#pragma once

#include "graph/operator_reg.h"

namespace ge {

// y = factor * x
REG_OP(@Op@)
    .INPUT(x, TensorType({DT_FLOAT16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_FLOAT, DT_DOUBLE}))
    .ATTR(factor, Float, 2.0)
    .OP_END_FACTORY_REG(@Op@)

}  // namespace ge
)";

constexpr const char* kShapeFunction = R"(#include "@file@.h"

namespace ge {

// Gives each output its dtype and shape. To refuse a call, say why with
// OP_LOGE(op.GetName().c_str(), format, ...) and return GRAPH_FAILED.
IMPLEMT_COMMON_INFERFUNC(@Op@InferShape) {
  return op.UpdateOutputDesc("y", op.GetInputDescByName("x"));
}

COMMON_INFER_FUNC_REG(@Op@, @Op@InferShape);

}  // namespace ge
)";

constexpr const char* kKernelHeader = R"(#pragma once

#include "cpu_kernel.h"

namespace aicpu {

class @Op@CpuKernel : public CpuKernel {
 public:
  uint32_t Compute(CpuKernelContext& ctx) override;
};

}  // namespace aicpu
)";

constexpr const char* kKernel = R"(#include "@file@_kernels.h"

#include <Eigen/Core>

#include "cust_cpu_utils.h"

namespace aicpu {
namespace {

const char* const kOpType = "@Op@";
constexpr uint32_t kOk = 0;
constexpr uint32_t kParamInvalid = 1;

template <typename T>
uint32_t Scale(const CpuKernelContext& ctx) {
  const double factor = ctx.GetAttr("factor")->GetFloat();
  const int64_t count = ctx.Input(0)->NumElements();
  const T* x = static_cast<const T*>(ctx.Input(0)->GetData());
  T* y = static_cast<T*>(ctx.Output(0)->GetData());
  for (int64_t i = 0; i < count; ++i) {
    y[i] = static_cast<T>(factor * static_cast<double>(x[i]));
  }
  return kOk;
}

}  // namespace

uint32_t @Op@CpuKernel::Compute(CpuKernelContext& ctx) {
  const DataType dtype = ctx.Input(0)->GetDataType();
  switch (dtype) {
    case DT_FLOAT16:
      return Scale<Eigen::half>(ctx);
    case DT_FLOAT:
      return Scale<float>(ctx);
    case DT_DOUBLE:
      return Scale<double>(ctx);
    default:
      CUST_KERNEL_LOG_ERROR(ctx, "x has the unsupported dtype %d", dtype);
      return kParamInvalid;
  }
}

REGISTER_CPU_KERNEL(kOpType, @Op@CpuKernel);

}  // namespace aicpu
)";

constexpr const char* kOpInfo = R"([@Op@]
opInfo.engine=DNN_VM_AICPU
opInfo.flagPartial=False
opInfo.computeCost=100
opInfo.flagAsync=False
opInfo.opKernelLib=CUSTAICPUKernel
opInfo.kernelSo=libcust_aicpu_kernels.so
opInfo.functionName=RunCpuKernel
opInfo.subTypeOfInferShape=1
)";

constexpr const char* kAdapter = R"(#include "register/register.h"

namespace domi {

// Makes the operator a node of ONNX models. The origin is the node's domain, the model's opset
// for that domain, and the node's type. AutoMappingByOpFn copies the node's attributes by name.
REGISTER_CUSTOM_OP("@Op@")
    .FrameworkType(ONNX)
    .OriginOpType("custom::1::@Op@")
    .ParseParamsByOperatorFn(AutoMappingByOpFn)
    .ImplyType(ImplyType::AI_CPU);

}  // namespace domi
)";

constexpr const char* kCases = R"([
  {
    "name": "matrix",
    "inputs": {"x": {"dtype": ["float16", "float32", "float64"], "shape": [3, 5], "range": [-8, 8]}},
    "attrs": {"factor": -1.5},
    "reference": "reference.py:@file@_reference"
  },
  {"name": "by hand", "inputs": {"x": [1, 2, 3]}, "expect": {"y": [2, 4, 6]}}
]
)";

constexpr const char* kReference = R"(import numpy as np


# It gets the inputs and attributes by name, and returns the outputs in order.
def @file@_reference(x, factor):
    return factor * x.astype(np.float64)
)";

// "MyOp" gives "my_op", and "LSTMCell" gives "lstm_cell".
std::string SnakeCase(const std::string& name) {
  std::string snake;
  for (size_t i = 0; i < name.size(); ++i) {
    const bool starts_word = i > 0 && absl::ascii_isupper(name[i]) && name[i - 1] != '_' &&
                             (absl::ascii_islower(name[i - 1]) || absl::ascii_islower(name[i + 1]));
    if (starts_word) snake += '_';
    snake += absl::ascii_tolower(name[i]);
  }
  return snake;
}

}  // namespace

std::vector<ProjectFile> ProjectTemplate(const std::string& op_type) {
  std::vector<ProjectFile> files = {
      {"op_proto/@file@.h", "the prototype", kPrototype},
      {"op_proto/@file@.cc", "the shape function", kShapeFunction},
      {"cpukernel/impl/@file@_kernels.h", "the kernel's class", kKernelHeader},
      {"cpukernel/impl/@file@_kernels.cc", "the kernel", kKernel},
      {"cpukernel/op_info_cfg/aicpu_kernel/@file@.ini", "op info", kOpInfo},
      {"framework/onnx_plugin/@file@_plugin.cc", "the adapter for ONNX", kAdapter},
      {"testcases/cases.json", "cases for `opserve check --case-file`", kCases},
      {"testcases/reference.py", "their NumPy reference", kReference}};
  const std::string stem = SnakeCase(op_type);
  for (ProjectFile& file : files) {
    absl::StrReplaceAll({{"@file@", stem}}, &file.path);
    absl::StrReplaceAll({{"@file@", stem}, {"@Op@", op_type}}, &file.text);
  }
  return files;
}

}  // namespace opserve::cli
