# Helper headers for operator source that was written for other hosts, and every spelling under
# which such source includes them. The generated folder goes on the include path beside the API's.
set(OPSERVE_COMPAT_DIR ${PROJECT_BINARY_DIR}/include/opserve/compat)

set(mindspore mindspore/ccsrc/plugin/device/ascend/kernel/aicpu/aicpu_ops)
set(in_inc "inc cpu_kernel/inc ${mindspore}/cpu_kernel/inc")
set(in_common "common cpu_kernel/common ${mindspore}/common ${mindspore}/cpu_kernel/common")
set(in_utils "utils cpu_kernel/utils ${mindspore}/cpu_kernel/utils")
set(in_op_proto "utils util op_proto/utils op_proto/util")

# A row is a header, of this folder or of the API, then its other spellings: a folder in which it
# keeps its name, or a whole path. Some paths, such as graph/utils/node_utils.h, are of headers that
# source includes without using what is in them.
set(spellings
  "cpu_attr_value.h      ${in_inc}"
  "cpu_context.h         ${in_inc}"
  "cpu_kernel.h          ${in_inc}"
  "cpu_ops_kernel.h      ${in_inc}"
  "cpu_tensor.h          ${in_inc}"
  "cpu_tensor_shape.h    ${in_inc}"
  "cpu_types.h           ${in_inc}"
  "cust_cpu_utils.h      ${in_inc}"
  "atomic_op.h           ${in_common}"
  "cpu_kernel_utils.h    ${in_common}"
  "kernel_base.h         ${in_common}"
  "kernel_log.h          ${in_common}"
  "status.h              ${in_common} frontend/parallel"
  "allocator_utils.h     ${in_utils}"
  "bcast.h               ${in_utils}"
  "broadcast_iterator.h  ${in_utils}"
  "eigen_tensor.h        ${in_utils}"
  "equal_util.h          ${in_utils}"
  "igamma_utils.h        ${in_utils}"
  "kernel_util.h         ${in_utils}"
  "securec.h             securec/include"
  "broadcast_shapes.h"
  "enum_names.h"
  "kernel_constants.h"
  "kernel_text.h"
  "graph/operator.h                  external/graph"
  "graph/operator_reg.h              external/graph register/op_impl_registry.h"
  "graph/types.h                     external/graph graph/common_error_codes.h graph/ge_error_codes.h"
  "shape_helpers/common_shape_fns.h  ${in_op_proto} common_shape_fns.h"
  "shape_helpers/error_util.h        ${in_op_proto} error_util.h"
  "shape_helpers/ge_tensor.h         graph graph/utils/tensor_utils.h"
  "shape_helpers/op_attr.h           ${in_op_proto} op_attr.h"
  "shape_helpers/op_const.h          ${in_op_proto} op_const.h"
  "shape_helpers/op_desc_utils.h     graph/utils graph/op_desc.h graph/debug/ge_attr_define.h
                                     graph/utils/node_utils.h graph/utils/node_utils_ex.h"
  "shape_helpers/op_log.h            ${in_op_proto} op_log.h"
  "shape_helpers/slice_hooks.h       register/infer_axis_slice_registry.h
                                     register/infer_data_slice_registry.h graph/axis_type_info.h"
  "shape_helpers/type_utils.h        graph/utils"
  "shape_helpers/util.h              ${in_op_proto}")

set(generated)
foreach(row IN LISTS spellings)
  separate_arguments(others UNIX_COMMAND "${row}")
  list(POP_FRONT others header)
  cmake_path(GET header FILENAME name)
  set(copy)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${header})
    set(copy ${OPSERVE_COMPAT_DIR}/${header})
    configure_file(${header} ${copy} COPYONLY)
  endif()
  list(APPEND generated ${copy})
  foreach(other IN LISTS others)
    set(spelling ${OPSERVE_COMPAT_DIR}/${other})
    if(NOT other MATCHES "\\.h$")
      string(APPEND spelling /${name})
    endif()
    if(copy)
      # By relative path, so that an operator's own header of the same name cannot stand in.
      cmake_path(GET spelling PARENT_PATH folder)
      file(RELATIVE_PATH target ${folder} ${copy})
      file(CONFIGURE OUTPUT ${spelling} CONTENT "#include \"${target}\"\n")
    else()
      file(CONFIGURE OUTPUT ${spelling} CONTENT "#include <${header}>\n")
    endif()
    list(APPEND generated ${spelling})
  endforeach()
endforeach()

# A spelling that has left the table must not linger in an old build folder.
file(GLOB_RECURSE stale ${OPSERVE_COMPAT_DIR}/*)
list(REMOVE_ITEM stale ${generated})
if(stale)
  file(REMOVE ${stale})
endif()

add_library(opserve_compat_headers INTERFACE)
target_include_directories(opserve_compat_headers INTERFACE ${OPSERVE_COMPAT_DIR})
target_link_libraries(opserve_compat_headers INTERFACE opserve_op_headers)

install(DIRECTORY ${OPSERVE_COMPAT_DIR} DESTINATION include/opserve)
