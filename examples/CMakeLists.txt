# Each example becomes the plugin examples/NAME in the build tree. `opserve build` needs no such file.
add_custom_target(examples)

# Plugins are compiled as `opserve build` compiles them.
set(CMAKE_CXX_STANDARD 17)

foreach(name clip_by_global_norm leaky_relu non_zero subm_conv3d_cube)
  opserve_add_plugin(example_${name}
    SOURCES ${name}/op_proto/${name}.cc ${name}/cpukernel/impl/${name}_kernels.cc
    OP_INFO ${name}/cpukernel/op_info_cfg/aicpu_kernel/${name}.ini
    OUTPUT_DIRECTORY ${name})
  add_dependencies(examples example_${name})
endforeach()

add_executable(acos_client cpp_client/main.cc)
target_link_libraries(acos_client PRIVATE opserve_client)

add_executable(graph_builder graph_builder/main.cc)
target_link_libraries(graph_builder PRIVATE opserve::op_api)
