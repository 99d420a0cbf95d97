file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
# An object library, since nothing refers to a prototype but its own registration.
add_library(opserve_builtin_prototypes OBJECT ${sources})
target_link_libraries(opserve_builtin_prototypes PUBLIC opserve_op_api opserve_core)
opserve_optimize_lightly(opserve_builtin_prototypes)
