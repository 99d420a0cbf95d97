# Helper headers for operator source that was written for other hosts, and every spelling under
# which such source includes them. The generated folder goes on the include path beside the API's.
set(OPSERVE_COMPAT_DIR ${PROJECT_BINARY_DIR}/include/opserve/compat)

set(mindspore mindspore/ccsrc/plugin/device/ascend/kernel/aicpu/aicpu_ops)
set(in_inc "inc cpu_kernel/inc ${mindspore}/cpu_kernel/inc")
set(in_common "common cpu_kernel/common ${mindspore}/common ${mindspore}/cpu_kernel/common")
set(in_utils "utils cpu_kernel/utils ${mindspore}/cpu_kernel/utils")

# A row is a header, of this folder or of the API, then the folders that it may also be named in.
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
  "kernel_constants.h"
  "kernel_text.h")

set(generated)
foreach(row IN LISTS spellings)
  separate_arguments(folders UNIX_COMMAND "${row}")
  list(POP_FRONT folders header)
  set(is_helper FALSE)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${header})
    set(is_helper TRUE)
    configure_file(${header} ${OPSERVE_COMPAT_DIR}/${header} COPYONLY)
    list(APPEND generated ${OPSERVE_COMPAT_DIR}/${header})
  endif()
  foreach(folder IN LISTS folders)
    set(spelling ${OPSERVE_COMPAT_DIR}/${folder}/${header})
    if(is_helper)
      # By relative path, so that an operator's own header of the same name cannot stand in.
      file(RELATIVE_PATH target ${OPSERVE_COMPAT_DIR}/${folder} ${OPSERVE_COMPAT_DIR}/${header})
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
