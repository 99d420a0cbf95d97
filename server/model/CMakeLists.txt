file(GLOB sources CONFIGURE_DEPENDS ir/*.cc)
add_library(opserve_ir STATIC ${sources})
target_link_libraries(opserve_ir PUBLIC opserve_engine PRIVATE absl::cleanup)

file(GLOB sources CONFIGURE_DEPENDS fusions/*.cc)
add_library(opserve_fusions STATIC ${sources})
target_link_libraries(opserve_fusions PUBLIC opserve_ir opserve_loops)

file(GLOB sources CONFIGURE_DEPENDS passes/*.cc)
add_library(opserve_passes STATIC ${sources})
target_link_libraries(opserve_passes PUBLIC opserve_fusions)

file(GLOB sources CONFIGURE_DEPENDS *.cc run/*.cc)
add_library(opserve_model STATIC ${sources} import/graph_import.cc import/wiring.cc)
target_link_libraries(opserve_model PUBLIC opserve_passes)

file(GLOB sources CONFIGURE_DEPENDS import/onnx/lowerings/*.cc)
add_library(opserve_onnx_lowerings OBJECT ${sources})
target_link_libraries(opserve_onnx_lowerings PRIVATE opserve_ir)
set_target_properties(opserve_onnx_lowerings PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
# Each runs once for a node, and there are hundreds.
target_compile_options(opserve_onnx_lowerings PRIVATE -O0)

file(GLOB sources CONFIGURE_DEPENDS import/onnx/*.cc)
add_library(opserve_model_files STATIC ${sources}
  import/foreign_files.cc import/graph_files.cc import/graph_text.cc import/model_files.cc
  import/repository.cc import/safetensors.cc import/served_model.cc import/triton_config.cc
  $<TARGET_OBJECTS:opserve_onnx_lowerings>)
target_link_libraries(opserve_model_files
  PUBLIC opserve_model
  PRIVATE PkgConfig::XXHASH nlohmann_json::nlohmann_json opserve_onnx_messages opserve_wire)
opserve_optimize_lightly(opserve_ir opserve_model_files opserve_passes)
