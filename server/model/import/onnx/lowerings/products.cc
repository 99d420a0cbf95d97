// Products of matrices, and determinants.
#include "server/model/import/onnx/lowering.h"
#include "server/model/import/onnx/lowerings/einsum.h"
#include "server/model/import/onnx/lowerings/operand_facts.h"

namespace opserve::onnx {
namespace {

using namespace ir;

Outputs LowerMatMul(OnnxNode& n) {
  const Val a = n.input(0);
  const Val b = n.input(1);
  n.Promise(0, a.known().tensor.dtype, std::nullopt);
  const bool is_row = a.rank() == 1;
  const bool is_column = b.rank() == 1;
  const Val product = MatMul(is_row ? Unsqueeze(a, {0}) : a, is_column ? Unsqueeze(b, {1}) : b);
  Integers added;
  if (is_row) added.push_back(-2);
  if (is_column) added.push_back(-1);
  // The built-in widens int8.
  return Cast(Squeeze(product, added), a.dtype());
}

// Whether the built-in can add `c` itself. Never postpones.
bool IsGemmBiasPerColumn(Val c, Val b, bool transposes_b) {
  if (!c.known().has_rank() || c.rank() != 1) return false;
  const std::optional<int64_t> length = c.known().dims[0].number();
  return c.known().dims[0] == b.known().dims[transposes_b ? 0 : 1] || length > 1;
}

Outputs LowerGemm(OnnxNode& n) {
  Val a = n.input(0);
  Val b = n.input(1);
  const bool takes_any_rank = n.opset() >= 29;
  n.PromiseLike(0, a);
  if (!takes_any_rank) n.Promise(0, a.known().tensor.dtype, 2);
  if (b.rank() != 2 || (!takes_any_rank && a.rank() != 2)) {
    Refuse("it multiplies matrices, but its inputs have ", a.rank(), " and ", b.rank(), " axes");
  }
  const float alpha = n.Float("alpha", 1);
  const float beta = n.Float("beta", 1);
  Val c = n.optional_input(2);
  if (beta == 0) c = {};

  const DType dtype = a.dtype();
  const bool is_row = a.rank() == 1;
  const bool transposes_b = n.Flag("transB");
  const AttrMap attrs = {{"adj_x1", n.Flag("transA") && !is_row}, {"adj_x2", transposes_b}};
  const auto multiply = [&](Val bias) {
    const Val product = Apply("BatchMatMulV2", {is_row ? Unsqueeze(a, {0}) : a, b, bias}, attrs);
    return is_row ? Squeeze(product, {0}) : product;
  };
  if (alpha == 1 && (!c || (beta == 1 && IsGemmBiasPerColumn(c, b, transposes_b)))) {
    return Cast(multiply(c), dtype);
  }

  a = Widened(a);
  b = Widened(b);
  // The factors may be fractions.
  const bool scales_integers = HoldsIntegers(a) && (alpha != 1 || beta != 1);
  const auto scaled = [&](Val x, float factor) {
    x = scales_integers ? Cast(x, DType::kDouble) : Widened(x);
    return factor == 1 ? x : x * factor;
  };
  const Val product = scaled(multiply({}), alpha);
  return Cast(c ? InShapeOf(product, product + scaled(c, beta)) : product, dtype);
}

// Every row meets every group, which takes far less memory than a matrix gathered for each row.
Outputs LowerGroupedMatMul(OnnxNode& n) {
  const Val x = n.input(0);
  const Val weights = n.input(1);
  const Val groups = n.input(2);
  n.PromiseLike(0, weights);
  if (x.rank() != 2 || weights.rank() != 3 || groups.rank() != 2) {
    Refuse("its input, weights and indices must have 2, 3 and 2 axes");
  }
  Val by_group = Transpose(MatMul(x, weights, false, n.Flag("transB")), {1, 0, 2});
  if (n.has_input(3)) by_group = by_group + Reshape(n.input(3), ShapeOf(by_group, 1));
  return Apply("GatherV2", {by_group, groups, Int(1)}, {{"batch_dims", int64_t{1}}});
}

}  // namespace

std::vector<Lowering> ProductLowerings() {
  return {
      {"Det", 11, SameAs("MatrixDeterminant")},
      {"Einsum", 12, LowerEinsum},
      {"Gemm", 7, LowerGemm},
      {"GroupedMatMul", 29, InFloat32(LowerGroupedMatMul)},
      {"MatMul", 1, LowerMatMul},
  };
}

}  // namespace opserve::onnx
