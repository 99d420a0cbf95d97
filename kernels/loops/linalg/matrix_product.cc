#include "kernels/loops/linalg/matrix_product.h"

#include <blis.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <type_traits>

#include "kernels/loops/blocks.h"
#include "kernels/loops/gemm/plain_product.h"
#include "status.h"

namespace aicpu {
namespace {

// BLIS picks its kernels by the CPU's model, and runs plain C, four times slower, on a model that
// is newer than itself. Only the environment can overrule that, and only before its first call. So
// this runs at start-up, while there is no other thread. A choice that the user has made stands.
bool ChooseBlisKernelsByFeatures() {
#if defined(__x86_64__) && defined(BLIS_CONFIG_SKX) && defined(BLIS_CONFIG_HASWELL)
  constexpr char kVariable[] = "BLIS_ARCH_TYPE";
  __builtin_cpu_init();
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (!has_avx2 || std::getenv(kVariable) != nullptr) return false;
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  setenv(kVariable, std::to_string(has_avx512 ? BLIS_ARCH_SKX : BLIS_ARCH_HASWELL).c_str(), 1);
  bli_init();
  bli_arch_query_id();
  unsetenv(kVariable);
  return true;
#else
  return false;
#endif
}

[[maybe_unused]] const bool kHasChosenBlisKernels = ChooseBlisKernelsByFeatures();

// Where BLIS has no fast complex kernel it makes do with the real one, but it notes that only for
// the thread that initialized it. The other threads would be slower, and round differently.
bool ChooseComplexMethodsOfThisThread() {
  bli_init();
  for (const num_t type : {BLIS_SCOMPLEX, BLIS_DCOMPLEX}) {
    const bool has_kernel =
        bli_gks_l3_ukr_impl_type(BLIS_GEMM_UKR, BLIS_NAT, type) != BLIS_REFERENCE_UKERNEL;
    bli_ind_oper_enable_only(BLIS_GEMM, has_kernel ? BLIS_NAT : BLIS_1M, type);
  }
  return true;
}

// c = alpha a b + beta c. With a beta of 0, c is not read.
template <typename T>
void MultiplyWithBlis(T alpha, const MatrixView<T>& a, const MatrixView<T>& b, T beta,
                      const MatrixView<T>& c) {
  [[maybe_unused]] thread_local const bool has_chosen = ChooseComplexMethodsOfThisThread();
  // One way through BLIS on every CPU: only some have kernels that skip its packing.
  rntm_t runtime = BLIS_RNTM_INITIALIZER;
  bli_rntm_set_num_threads(1, &runtime);
  bli_rntm_disable_l3_sup(&runtime);
  const auto call = [&]<typename B>(auto gemm, B* /*type*/) {
    const auto cast = [](T* pointer) { return reinterpret_cast<B*>(pointer); };
    gemm(BLIS_NO_TRANSPOSE, BLIS_NO_TRANSPOSE, c.rows, c.columns, a.columns, cast(&alpha),
         cast(a.data), a.row_stride, a.column_stride, cast(b.data), b.row_stride, b.column_stride,
         cast(&beta), cast(c.data), c.row_stride, c.column_stride, nullptr, &runtime);
  };
  if constexpr (std::is_same_v<T, std::complex<float>>) {
    call(bli_cgemm_ex, static_cast<scomplex*>(nullptr));
  } else {
    call(bli_zgemm_ex, static_cast<dcomplex*>(nullptr));
  }
}

// c = a b, or else c -= a b.
template <typename T>
void MultiplyTile(const MatrixView<T>& a, const MatrixView<T>& b, const MatrixView<T>& c,
                  bool subtracts) {
  // Multiplications that take about as long as those loops do to begin.
  constexpr int64_t kFew = std::is_arithmetic_v<T> ? 128 : 2048;
  if (c.rows * c.columns * b.rows > kFew) {
    if constexpr (std::is_arithmetic_v<T>) {
      return MultiplyMatrices(a, b, c, subtracts);
    } else {
      return MultiplyWithBlis(T(subtracts ? -1 : 1), a, b, T(subtracts), c);
    }
  }
  for (int64_t i = 0; i < c.rows; ++i) {
    for (int64_t j = 0; j < c.columns; ++j) {
      T sum = 0;
      for (int64_t k = 0; k < b.rows; ++k) sum += PlainProduct(a(i, k), b(k, j));
      c(i, j) = subtracts ? c(i, j) - sum : sum;
    }
  }
}

}  // namespace

template <typename T>
void SetToProduct(const MatrixView<T>& a, const MatrixView<T>& b, const MatrixView<T>& c) {
  MultiplyTile(a, b, c, false);
}

template <typename T>
bool SubtractProduct(const CpuKernelContext& ctx, const MatrixView<T>& a, const MatrixView<T>& b,
                     const MatrixView<T>& c) {
  constexpr int64_t kMostSide = 192;
  constexpr int64_t kMostDepth = 2048;
  if (c.rows * c.columns * b.rows <= kBlockCost) {
    MultiplyTile(a, b, c, true);
    return true;
  }
  const int64_t height = EvenTileSize(c.rows, kMostSide);
  const int64_t width = EvenTileSize(c.columns, kMostSide);
  const int64_t across = CeilDiv(c.columns, width);
  const auto subtract = [&](int64_t begin, int64_t end) {
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t row = tile / across * height;
      const int64_t column = tile % across * width;
      const int64_t rows = std::min(height, c.rows - row);
      const int64_t columns = std::min(width, c.columns - column);
      for (int64_t k = 0; k < b.rows && !CpuKernelUtils::IsCancelled(ctx); k += kMostDepth) {
        const int64_t depth = std::min(kMostDepth, b.rows - k);
        MultiplyTile(a.Rows(row, rows).Columns(k, depth), b.Rows(k, depth).Columns(column, columns),
                     c.Rows(row, rows).Columns(column, columns), true);
      }
    }
  };
  // A vector instruction does about 16 of the multiplications.
  const int64_t tile_cost = height * width * b.rows / 16;
  return ForEachBlock(ctx, CeilDiv(c.rows, height) * across, tile_cost, subtract) ==
         KERNEL_STATUS_OK;
}

template <typename T>
using MatrixRef = const MatrixView<T>&;
using Complex64 = std::complex<float>;
using Complex128 = std::complex<double>;

template void SetToProduct(MatrixRef<float>, MatrixRef<float>, MatrixRef<float>);
template void SetToProduct(MatrixRef<double>, MatrixRef<double>, MatrixRef<double>);
template void SetToProduct(MatrixRef<Complex64>, MatrixRef<Complex64>, MatrixRef<Complex64>);
template void SetToProduct(MatrixRef<Complex128>, MatrixRef<Complex128>, MatrixRef<Complex128>);
template void SetToProduct(MatrixRef<uint32_t>, MatrixRef<uint32_t>, MatrixRef<uint32_t>);
template void SetToProduct(MatrixRef<uint64_t>, MatrixRef<uint64_t>, MatrixRef<uint64_t>);
template bool SubtractProduct(const CpuKernelContext&, MatrixRef<float>, MatrixRef<float>,
                              MatrixRef<float>);
template bool SubtractProduct(const CpuKernelContext&, MatrixRef<double>, MatrixRef<double>,
                              MatrixRef<double>);
template bool SubtractProduct(const CpuKernelContext&, MatrixRef<Complex64>, MatrixRef<Complex64>,
                              MatrixRef<Complex64>);
template bool SubtractProduct(const CpuKernelContext&, MatrixRef<Complex128>, MatrixRef<Complex128>,
                              MatrixRef<Complex128>);

}  // namespace aicpu
