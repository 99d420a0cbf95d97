add_executable(opserve-bench-kernels kernels/bare_acos.cc kernels/main.cc kernels/workloads.cc)
target_link_libraries(opserve-bench-kernels PRIVATE
  opserve_builtins opserve_engine opserve_simd benchmark::benchmark)
