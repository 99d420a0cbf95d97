add_executable(opserve-bench-kernels kernels/bare_acos.cc kernels/main.cc kernels/runners.cc)
opserve_compile_simd_files_alone(kernels/bare_acos.cc)
target_compile_definitions(opserve-bench-kernels PRIVATE OPSERVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(opserve-bench-kernels PRIVATE
  nlohmann_json::nlohmann_json opserve_builtins opserve_cli_io opserve_model_files opserve_simd)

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
