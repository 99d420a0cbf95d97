add_library(guide_style_op OBJECT guide_style_op.cc)
target_link_libraries(guide_style_op PRIVATE opserve_op_headers)
set_target_properties(guide_style_op PROPERTIES CXX_STANDARD 14)

opserve_add_test(proto_registry_test
  SOURCES binding_test.cc operator_reg_test.cc
  LIBRARIES guide_style_op opserve_scripted_op)

opserve_add_test(graph_from_prototypes_test
  SOURCES graph_test.cc
  LIBRARIES opserve::op_api opserve_messages)
