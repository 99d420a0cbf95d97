# An object library, since nothing refers to a prototype but its own registration.
add_library(opserve_builtin_prototypes OBJECT
  array/reshape_cust.cc
  array/unique_cust.cc
  linalg/matrix_determinant.cc
  math/acos.cc
  math/add.cc
  math/add_block_cust.cc
  math/less.cc
  nn/softmax_v2.cc
  shape_rules.cc)
target_link_libraries(opserve_builtin_prototypes PUBLIC opserve_op_api opserve_core)
