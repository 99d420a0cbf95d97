add_library(opserve_bench_support STATIC kernels/bare_loops.cc kernels/requests.cc)
opserve_compile_simd_files_alone(kernels/bare_loops.cc)
target_compile_definitions(opserve_bench_support PUBLIC OPSERVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(opserve_bench_support
  PUBLIC nlohmann_json::nlohmann_json opserve_cli_io opserve_model_files PRIVATE opserve_simd)

add_executable(opserve-bench-kernels kernels/main.cc kernels/runners.cc)
target_link_libraries(opserve-bench-kernels PRIVATE opserve_bench_support opserve_builtins)

add_executable(opserve-bench-models models/main.cc)
target_link_libraries(opserve-bench-models PRIVATE opserve_bench_support opserve_builtins)

add_executable(opserve-bench-serving serving/main.cc)
target_link_libraries(opserve-bench-serving PRIVATE opserve_bench_support opserve_client)
opserve_optimize_lightly(opserve_bench_support opserve-bench-models opserve-bench-serving)

add_executable(opserve-bench-floor wire/floor_main.cc)
target_include_directories(opserve-bench-floor PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(opserve-bench-floor PRIVATE PkgConfig::OPSERVE_GRPC)

add_executable(opserve-bench-load
  wire/client_load.cc wire/load_main.cc wire/run_op_load.cc wire/run_op_stream_load.cc
  wire/workload.cc)
target_link_libraries(opserve-bench-load PRIVATE
  opserve_client opserve_inference_messages opserve_wire CLI11::CLI11 PkgConfig::OPSERVE_GRPC)

# The built-in Acos as a plugin: no slower kernel would show the cost of isolation as clearly.
file(CONFIGURE OUTPUT empty.cc CONTENT "")
opserve_add_plugin(acos_plugin SOURCES ${CMAKE_CURRENT_BINARY_DIR}/empty.cc OPERATORS Acos)
target_link_libraries(acos_plugin PRIVATE opserve_builtins)
