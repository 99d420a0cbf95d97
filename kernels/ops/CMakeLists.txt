# Highway, with the targets that kernels are compiled for: AVX-512, AVX2 and plain C++ on
# x86-64, and NEON on AArch64. Each further target would compile every kernel once more.
add_library(opserve_simd INTERFACE)
target_link_libraries(opserve_simd INTERFACE hwy::hwy)
set(disabled "HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128")
if(hwy_VERSION VERSION_GREATER 1.0.3)
  # Its SSE2 rounds -0.5 to +0. Lower bits are the later forms of AVX-512.
  string(APPEND disabled "|HWY_SSE2|(HWY_AVX3-1)")
endif()

if(OPSERVE_SANITIZE)
  # Such a build is run where it is made, and is slow to compile.
  file(STRINGS /proc/cpuinfo has_avx512 REGEX avx512bw LIMIT_COUNT 1)
  if(NOT has_avx512)
    string(APPEND disabled "|HWY_AVX3")
  endif()
endif()
target_compile_definitions(opserve_simd INTERFACE "HWY_DISABLED_TARGETS=(${disabled})")

# The loops that models' fused steps call too.
file(GLOB shared_sources CONFIGURE_DEPENDS ../loops/attention/*.cc ../loops/axis_split.cc
  ../loops/chain/*.cc ../loops/channels_last/*.cc ../loops/gemm/*.cc)
opserve_compile_simd_files_alone(${shared_sources})
add_library(opserve_loops STATIC ${shared_sources})
target_compile_options(opserve_loops PRIVATE $<$<CONFIG:Release>:-O3>)
opserve_optimize_for_asan(opserve_loops)
target_link_libraries(opserve_loops PUBLIC opserve_core opserve_op_api PRIVATE opserve_simd)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ../loops/*.cc *.cc)
list(REMOVE_ITEM sources ${shared_sources})
opserve_compile_simd_files_alone(${sources})
# An object library, since nothing refers to a kernel but its own registration.
add_library(opserve_builtin_kernels OBJECT ${sources})
target_compile_options(opserve_builtin_kernels PRIVATE $<$<CONFIG:Release>:-O3>)
opserve_optimize_for_asan(opserve_builtin_kernels)
target_include_directories(opserve_builtin_kernels PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(opserve_builtin_kernels SYSTEM PRIVATE ${OPSERVE_BLIS_INCLUDE_DIR})
target_link_libraries(opserve_builtin_kernels PUBLIC
  opserve_loops opserve_op_api opserve_simd absl::function_ref absl::inlined_vector absl::statusor
  hwy::hwy_contrib PkgConfig::SLEEF ${OPSERVE_BLIS_LIBRARY})
