# Every spelling leads to a header, and all of them compile together as a plugin's C++17.
get_target_property(compat_dir opserve_compat_headers INTERFACE_INCLUDE_DIRECTORIES)
file(GLOB_RECURSE includes RELATIVE ${compat_dir} ${compat_dir}/*.h)
list(TRANSFORM includes REPLACE ".+" "#include \"\\0\"\n")
list(JOIN includes "" includes)
file(CONFIGURE OUTPUT all_spellings.cc CONTENT "${includes}")
add_library(all_spellings OBJECT ${CMAKE_CURRENT_BINARY_DIR}/all_spellings.cc)
target_link_libraries(all_spellings PRIVATE opserve_compat_headers)
target_compile_options(all_spellings PRIVATE -O0)
set_target_properties(all_spellings PROPERTIES CXX_STANDARD 17)

opserve_add_test(compat_test
  SOURCES kernel_helpers_test.cc prototypes_test.cc shape_helpers_test.cc
  LIBRARIES all_spellings opserve_compat_headers opserve_scripted_op)
