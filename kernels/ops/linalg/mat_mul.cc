#include <algorithm>
#include <atomic>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <vector>

#include "kernels/loops/axis_split.h"
#include "kernels/loops/blocks.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/linalg/matrix_product.h"
#include "kernels/loops/operands.h"
#include "kernels/loops/range_watch.h"
#include "kernels/loops/roomy.h"
#include "kernels/loops/simd/convert.h"
#include "opserve/kernel_memory.h"

namespace aicpu {
namespace {

// Products are summed in runs of this many. Those of int8 then stay within 2^24, exact in float.
constexpr int64_t kRunLength = 1024;

struct ProductTile {
  int64_t batch;
  int64_t row;
  int64_t column;
  int64_t rows;
  int64_t columns;
};

// The products of a call, cut into tiles of the result.
struct ProductPlan {
  // REQUIRES: the result is not empty.
  ProductPlan(const CpuKernelContext& ctx, bool transpose_x1, bool transpose_x2)
      : x1(ctx.Input(0)->GetData()),
        x2(ctx.Input(1)->GetData()),
        bias(ctx.GetInputsSize() > 2 ? ctx.Input(2)->GetData() : nullptr),
        y(ctx.Output(0)->GetData()),
        transpose_x1(transpose_x1),
        transpose_x2(transpose_x2) {
    const std::vector<int64_t> x1_dims = DimsOf(ctx.Input(0));
    const std::vector<int64_t> x2_dims = DimsOf(ctx.Input(1));
    const std::vector<int64_t> y_dims = DimsOf(ctx.Output(0));
    rows = y_dims.rbegin()[1];
    columns = y_dims.back();
    depth = x1_dims.rbegin()[transpose_x1 ? 1 : 0];
    if (!transpose_x1 && ctx.Input(1)->NumElements() == depth * columns) {
      // With only one x2, the matrices of x1 are one tall matrix.
      rows = ctx.Output(0)->NumElements() / columns;
    } else {
      x1_batch = BatchAxes(x1_dims, y_dims, rows * depth);
      x2_batch = BatchAxes(x2_dims, y_dims, depth * columns);
    }
    // Smaller tiles give more threads work, but each packs its part of x2 anew, and of a large x1.
    int64_t most_rows = 256;
    int64_t most_columns = rows <= 16 ? 2048 : 512;
    const auto tile_count = [&] {
      return x1_batch.count() * CeilDiv(rows, most_rows) * CeilDiv(columns, most_columns);
    };
    const bool is_x1_small = std::min(rows, most_rows) * std::min(depth, kRunLength) <= 1 << 17;
    while (rows > 16 && is_x1_small && most_columns > 64 && tile_count() < 6) most_columns /= 2;
    while (most_rows > 64 && tile_count() < 4) most_rows /= 2;
    tile_columns = std::min(columns, EvenTileSize(columns, most_columns));
    tiles_across = CeilDiv(columns, tile_columns);
    tile_rows = std::min(rows, EvenTileSize(rows, most_rows));
    tiles_down = CeilDiv(rows, tile_rows);
  }

  static StridedAxes BatchAxes(const std::vector<int64_t>& dims, const std::vector<int64_t>& y_dims,
                               int64_t stride) {
    StridedAxes axes;
    for (int64_t i = 2; i < std::ssize(y_dims); ++i) {
      const int64_t dim = i < std::ssize(dims) ? dims.rbegin()[i] : 1;
      if (y_dims.rbegin()[i] > 1) axes.AddOuter(y_dims.rbegin()[i], dim == 1 ? 0 : stride);
      stride *= dim;
    }
    return axes;
  }

  ProductTile TileAt(int64_t index) const {
    const int64_t band = index / tiles_across;
    const int64_t row = band % tiles_down * tile_rows;
    const int64_t column = index % tiles_across * tile_columns;
    return {band / tiles_down, row, column, std::min(tile_rows, rows - row),
            std::min(tile_columns, columns - column)};
  }

  void* x1;
  void* x2;
  const void* bias;  // Null if there is none.
  void* y;
  bool transpose_x1;
  bool transpose_x2;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  StridedAxes x1_batch;
  StridedAxes x2_batch;
  int64_t tile_rows;
  int64_t tile_columns;
  int64_t tiles_down;
  int64_t tiles_across;
};

template <typename T>
MatrixView<T> OperandAt(void* data, int64_t offset, int64_t rows, int64_t columns,
                        bool is_transposed) {
  T* first = static_cast<T*>(data) + offset;
  return is_transposed ? MatrixView<T>::ByRows(first, columns, rows).Transposed()
                       : MatrixView<T>::ByRows(first, rows, columns);
}

template <typename From, typename To>
[[gnu::noinline]] void CastLine(const From* from, int64_t count, To* to) {
  if constexpr (NarrowFloat<From> || NarrowFloat<To>) {
    Convert(from, count, to);
  } else {
    std::transform(from, from + count, to, [](From value) { return static_cast<To>(value); });
  }
}

// The matrix in the type that is multiplied: itself, or a copy in `memory` with the same layout.
template <typename Factor, typename Stored>
MatrixView<Factor> AsFactor(const MatrixView<Stored>& matrix, Factor* memory) {
  if constexpr (std::is_same_v<Stored, Factor>) {
    return matrix;
  } else {
    const bool is_by_rows =
        matrix.column_stride == 1 && (matrix.row_stride != 1 || matrix.rows == 1);
    const MatrixView<Stored> lines = is_by_rows ? matrix : matrix.Transposed();
    const auto copy = MatrixView<Factor>::ByRows(memory, lines.rows, lines.columns);
    for (int64_t i = 0; i < lines.rows; ++i) CastLine(&lines(i, 0), lines.columns, &copy(i, 0));
    return is_by_rows ? copy : copy.Transposed();
  }
}

template <typename Term, typename Sum>
[[gnu::noinline]] void AddLine(const Term* __restrict terms, int64_t count, Sum* __restrict sums) {
  // A float becomes an unsigned sum by way of a signed integer, since it may be negative.
  using Step = std::conditional_t<std::is_same_v<Term, Sum>, Sum, int32_t>;
  for (int64_t i = 0; i < count; ++i) sums[i] += static_cast<Step>(terms[i]);
}

// Inputs of type Stored are multiplied as Factor, a run at a time. The runs and the bias are added
// up as Sum, which is rounded once to Result. Returns false if out of memory or cancelled.
template <typename Stored, typename Factor = Stored, typename Sum = Factor,
          typename Result = Stored>
bool MultiplyTiles(const CpuKernelContext& ctx, const ProductPlan& plan, int64_t begin,
                   int64_t end) {
  constexpr bool kIsConverted = !std::is_same_v<Stored, Factor>;
  constexpr bool kSumsInPlace = std::is_same_v<Sum, Result>;
  constexpr bool kSumsFactors = std::is_same_v<Sum, Factor>;
  static_assert(sizeof(Sum) == sizeof(Factor));

  const int64_t tile_size = plan.tile_rows * plan.tile_columns;
  const int64_t run_length = std::min(plan.depth, kRunLength);
  const int64_t x1_size = kIsConverted ? plan.tile_rows * run_length : 0;
  const int64_t x2_size = kIsConverted ? run_length * plan.tile_columns : 0;
  const int64_t run_size = plan.depth > kRunLength || !kSumsFactors ? tile_size : 0;
  const int64_t sums_size = kSumsInPlace ? 0 : tile_size + plan.tile_columns;
  std::shared_ptr<void> scratch;
  if (const int64_t size = x1_size + x2_size + run_size + sums_size; size > 0) {
    scratch = opserve::AllocateScratch(ctx, size * sizeof(Factor));
    if (scratch == nullptr) return false;
  }
  auto* const x1_memory = static_cast<Factor*>(scratch.get());
  Factor* const x2_memory = x1_memory + x1_size;
  Factor* const run_memory = x2_memory + x2_size;

  for (int64_t tile = begin; tile < end; ++tile) {
    const auto [batch, row, column, rows, columns] = plan.TileAt(tile);
    const auto y =
        OperandAt<Result>(plan.y, batch * plan.rows * plan.columns, plan.rows, plan.columns, false)
            .Rows(row, rows)
            .Columns(column, columns);
    MatrixView<Sum> sums;
    if constexpr (kSumsInPlace) {
      sums = y;
    } else {
      sums = MatrixView<Sum>::ByRows(run_memory + run_size, rows, columns);
    }
    if (!kSumsFactors || plan.depth == 0) {
      for (int64_t i = 0; i < rows; ++i) std::fill_n(&sums(i, 0), columns, Sum(0));
    }

    for (int64_t k = 0; k < plan.depth; k += kRunLength) {
      const int64_t depth = std::min(kRunLength, plan.depth - k);
      if (tile_size * plan.depth > kBlockCost && CpuKernelUtils::IsCancelled(ctx)) return false;
      const auto x1 = OperandAt<Stored>(plan.x1, plan.x1_batch.OffsetOf(batch), plan.rows,
                                        plan.depth, plan.transpose_x1);
      const auto x2 = OperandAt<Stored>(plan.x2, plan.x2_batch.OffsetOf(batch), plan.depth,
                                        plan.columns, plan.transpose_x2);
      auto run = MatrixView<Factor>::ByRows(run_memory, rows, columns);
      const bool starts_sums = kSumsFactors && k == 0;
      if constexpr (kSumsFactors) {
        if (starts_sums) run = sums;
      }
      SetToProduct(AsFactor(x1.Rows(row, rows).Columns(k, depth), x1_memory),
                   AsFactor(x2.Rows(k, depth).Columns(column, columns), x2_memory), run);
      for (int64_t i = 0; !starts_sums && i < rows; ++i) AddLine(&run(i, 0), columns, &sums(i, 0));
    }

    if (plan.bias != nullptr) {
      const Result* stored = static_cast<const Result*>(plan.bias) + column;
      const Sum* bias = nullptr;
      if constexpr (kSumsInPlace) {
        bias = stored;
      } else {
        CastLine(stored, columns, sums.data + tile_size);
        bias = sums.data + tile_size;
      }
      for (int64_t i = 0; i < rows; ++i) AddLine(bias, columns, &sums(i, 0));
    }
    if constexpr (!kSumsInPlace) {
      for (int64_t i = 0; i < rows; ++i) CastLine(&sums(i, 0), columns, &y(i, 0));
    }
  }
  return true;
}

// Computes anew, in a wider type, the elements of a tile that are not finite.
template <typename T>
bool MendProductTile(const CpuKernelContext& ctx, const ProductPlan& plan,
                     const ProductTile& tile) {
  const auto x1 = OperandAt<T>(plan.x1, plan.x1_batch.OffsetOf(tile.batch), plan.rows, plan.depth,
                               plan.transpose_x1);
  const auto x2 = OperandAt<T>(plan.x2, plan.x2_batch.OffsetOf(tile.batch), plan.depth,
                               plan.columns, plan.transpose_x2);
  const auto y =
      OperandAt<T>(plan.y, tile.batch * plan.rows * plan.columns, plan.rows, plan.columns, false);
  return ForEachUntilCancelled(ctx, tile.rows * tile.columns, plan.depth, [&](int64_t at) {
    const int64_t i = tile.row + at / tile.columns;
    const int64_t j = tile.column + at % tile.columns;
    if (IsFiniteElement(y(i, j))) return;
    Roomy<T> sum = 0;
    for (int64_t k = 0; k < plan.depth; ++k)
      sum += PlainProduct(ToRoomy(x1(i, k)), ToRoomy(x2(k, j)));
    if (plan.bias != nullptr) sum += ToRoomy(static_cast<const T*>(plan.bias)[j]);
    MendElement(y(i, j), sum);
  });
}

// For dtypes whose products or partial sums can overflow, though the result fits.
template <typename T>
bool MultiplyAndMendTiles(const CpuKernelContext& ctx, const ProductPlan& plan, int64_t begin,
                          int64_t end) {
  if (!MultiplyTiles<T, Wide<T>>(ctx, plan, begin, end)) return false;
  if (!TakeFloatFlags(FE_OVERFLOW)) return true;
  for (int64_t tile = begin; tile < end; ++tile) {
    if (!MendProductTile<T>(ctx, plan, plan.TileAt(tile))) return false;
  }
  return true;
}

// Signed and unsigned integers wrap around to the same bits.
auto TileMultiplierFor(DataType dtype) {
  switch (dtype) {
    case DT_FLOAT16:
      return &MultiplyTiles<Float16, float>;
    case DT_BF16:
      return &MultiplyAndMendTiles<BFloat16>;
    case DT_FLOAT:
      return &MultiplyAndMendTiles<float>;
    case DT_DOUBLE:
      return &MultiplyAndMendTiles<double>;
    case DT_COMPLEX64:
      return &MultiplyAndMendTiles<std::complex<float>>;
    case DT_COMPLEX128:
      return &MultiplyAndMendTiles<std::complex<double>>;
    case DT_INT8:
      return &MultiplyTiles<int8_t, float, uint32_t, uint32_t>;
    case DT_UINT8:
      return &MultiplyTiles<uint8_t, uint32_t>;
    case DT_INT16:
    case DT_UINT16:
      return &MultiplyTiles<uint16_t, uint32_t>;
    case DT_INT32:
    case DT_UINT32:
      return &MultiplyTiles<uint32_t>;
    default:
      return &MultiplyTiles<uint64_t>;
  }
}

uint32_t MultiplyInputs(const CpuKernelContext& ctx, const char* transpose_x1,
                        const char* transpose_x2) {
  if (ctx.Output(0)->NumElements() == 0) return KERNEL_STATUS_OK;
  const ProductPlan plan(ctx, ctx.GetAttr(transpose_x1)->GetBool(),
                         ctx.GetAttr(transpose_x2)->GetBool());
  const auto multiply = TileMultiplierFor(ctx.Input(0)->GetDataType());
  const int64_t tiles = plan.x1_batch.count() * plan.tiles_down * plan.tiles_across;
  const int64_t tile_cost =
      128 + plan.tile_rows * plan.tile_columns * (1 + std::min(plan.depth, kBlockCost) / 4);
  std::atomic<bool> has_failed = false;
  const uint32_t status = ForEachBlock(ctx, tiles, tile_cost, [&](int64_t begin, int64_t end) {
    if (!multiply(ctx, plan, begin, end)) has_failed = true;
  });
  return has_failed ? uint32_t{KERNEL_STATUS_INNER_ERROR} : status;
}

uint32_t ComputeMatMulV2(const CpuKernelContext& ctx) {
  return MultiplyInputs(ctx, "transpose_x1", "transpose_x2");
}

uint32_t ComputeBatchMatMulV2(const CpuKernelContext& ctx) {
  return MultiplyInputs(ctx, "adj_x1", "adj_x2");
}

REGISTER_CPU_KERNEL("MatMulV2", KernelOf<ComputeMatMulV2>);
REGISTER_CPU_KERNEL("BatchMatMulV2", KernelOf<ComputeBatchMatMulV2>);

}  // namespace
}  // namespace aicpu
