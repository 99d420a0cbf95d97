add_library(opserve_core STATIC
  address.cc attr.cc attr_text.cc buffer.cc buffer_pool.cc dtype.cc element.cc element_text.cc
  graph.cc machine.cc notation.cc npy.cc secret_files.cc shape.cc tensor.cc text.cc text_file.cc
  worker_pool.cc)
target_include_directories(opserve_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_compile_features(opserve_core PUBLIC cxx_std_20)
target_link_libraries(opserve_core PUBLIC
  absl::any_invocable absl::flat_hash_map absl::function_ref absl::inlined_vector absl::statusor
  absl::str_format absl::strings absl::time Threads::Threads)

# The public operator headers; proto_registry/ and kernels/ add their folders.
add_library(opserve_op_headers INTERFACE)
target_include_directories(opserve_op_headers INTERFACE include)

add_library(opserve_op_log OBJECT op_log.cc op_log_format.cc)
target_include_directories(opserve_op_log PRIVATE include)
target_link_libraries(opserve_op_log PRIVATE opserve_core)
