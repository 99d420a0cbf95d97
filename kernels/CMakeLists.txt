target_include_directories(opserve_op_headers INTERFACE include)
target_link_libraries(opserve_op_headers INTERFACE Eigen3::Eigen)

# The aicpu:: half of the operator API's library.
add_library(opserve_aicpu OBJECT
  aicpu/attr_value.cc aicpu/context.cc aicpu/kernel_memory.cc aicpu/kernel_utils.cc aicpu/tensor.cc
  kernel_runner.cc registrations.cc)
target_link_libraries(opserve_aicpu PRIVATE opserve_core opserve_op_headers)

add_subdirectory(ops)
