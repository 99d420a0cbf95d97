target_include_directories(opserve_op_headers INTERFACE include)

# The ge:: half of the operator API's library.
add_library(opserve_ge OBJECT
  ge/operator.cc ge/operator_attrs.cc ge/op_declaration.cc ge/shape_functions.cc ge/tensor.cc
  ge/tensor_type.cc op_info.cc output_rules.cc port_types.cc registrations.cc
  shape_function_runner.cc)
target_link_libraries(opserve_ge PRIVATE opserve_core opserve_op_headers)
opserve_optimize_for_asan(opserve_ge)

# Its graphs and adapters.
add_library(opserve_ge_graphs OBJECT adapters.cc ge/graph.cc ge/graph_file.cc)
target_link_libraries(opserve_ge_graphs
  PRIVATE nlohmann_json::nlohmann_json opserve_core opserve_op_headers)
opserve_optimize_lightly(opserve_ge_graphs)

# Checks calls against prototypes.
add_library(opserve_binding STATIC attr_binding.cc binding.cc port_assignment.cc)
target_link_libraries(opserve_binding PUBLIC opserve_core)

add_subdirectory(ops)
