// Operators that draw random numbers.
#include "proto_registry/ops/shape_rules.h"

namespace ge {

constexpr char kRandomSeeds[] =
    " If seed and seed2 are both 0, each call draws anew; otherwise every call gives the same "
    "bits. With a seed2 of 0, float64 draws are those of NumPy's RandomState for the low 32 bits "
    "of seed. The generator is the Mersenne Twister, which is not fit for secrets. It runs on one "
    "thread.";

REG_OP(RandomUniform)
    .INPUT(shape, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .REQUIRED_ATTR(dtype, Type)
    .ATTR(seed, Int, 0)
    .ATTR(seed2, Int, 0)
    .OP_END_FACTORY_REG(RandomUniform);

OPSERVE_OP_INFO(RandomUniform)
    .Description(std::string("Random numbers that are uniform in [0, 1).\n"
                             "They are rounded down, so that none is 1.") +
                 kRandomSeeds)
    .Set("subTypeOfInferShape", "2")
    .Set("isRandom", "True")
    .WritesEveryByte()
    .CostPerElement(64);

REG_OP(RandomStandardNormal)
    .INPUT(shape, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .REQUIRED_ATTR(dtype, Type)
    .ATTR(seed, Int, 0)
    .ATTR(seed2, Int, 0)
    .OP_END_FACTORY_REG(RandomStandardNormal);

OPSERVE_OP_INFO(RandomStandardNormal)
    .Description(std::string("Random numbers that are normal, with mean 0 and variance 1.\n"
                             "They are drawn in float64.") +
                 kRandomSeeds)
    .Set("subTypeOfInferShape", "2")
    .Set("isRandom", "True")
    .WritesEveryByte()
    .CostPerElement(128);

template <typename RandomOp>
static graphStatus InferRandomDraws(RandomOp& op) {
  const DataType dtype = op.get_attr_dtype();
  REFUSE_UNLESS(TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}).Contains(dtype),
                "attribute \"dtype\" is %s; use float16, bfloat16, float32 or float64",
                ToString(dtype));
  std::optional<Dims> dims;
  RETURN_IF_REFUSED(ReadShape(op, "shape", dims));
  return SetY(op, dims, dtype);
}

IMPLEMT_INFERFUNC(RandomUniform, InferRandomUniform) { return InferRandomDraws(op); }
IMPLEMT_INFERFUNC(RandomStandardNormal, InferRandomStandardNormal) { return InferRandomDraws(op); }

INFER_FUNC_REG(RandomUniform, InferRandomUniform);
INFER_FUNC_REG(RandomStandardNormal, InferRandomStandardNormal);

}  // namespace ge
