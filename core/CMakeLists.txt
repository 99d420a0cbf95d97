add_library(opserve_core STATIC
  attr.cc buffer.cc dtype.cc element.cc graph.cc shape.cc tensor.cc
  exec/buffer_pool.cc exec/child_process.cc exec/heap_watch.cc exec/late_values.cc
  exec/machine.cc exec/shareable_memory.cc exec/worker_pool.cc
  files/companion_files.cc files/file_stamp.cc files/npy.cc files/secret_files.cc
  files/text_file.cc
  text/address.cc text/attr_text.cc text/element_text.cc text/json_text.cc text/notation.cc
  text/text.cc)
target_include_directories(opserve_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_compile_features(opserve_core PUBLIC cxx_std_20)
target_link_libraries(opserve_core PUBLIC
  absl::any_invocable absl::flat_hash_map absl::function_ref absl::inlined_vector absl::statusor
  absl::str_format absl::strings absl::time Threads::Threads)
opserve_optimize_for_asan(opserve_core)

# Every program links this. An archive would drop it, since nothing refers to it.
add_library(opserve_standard_streams OBJECT exec/standard_streams.cc)

# The public operator headers; proto_registry/ and kernels/ add their folders.
add_library(opserve_op_headers INTERFACE)
target_include_directories(opserve_op_headers INTERFACE include)

add_library(opserve_op_log OBJECT exec/op_log.cc text/op_log_format.cc)
target_include_directories(opserve_op_log PRIVATE include)
target_link_libraries(opserve_op_log PRIVATE opserve_core)
