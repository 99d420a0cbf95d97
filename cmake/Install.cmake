# An installation. The build tree has the same layout, so that `opserve build` and
# find_package(opserve) find their files by relative paths in either.

install(TARGETS opserve opserve-server RUNTIME DESTINATION bin)
install(TARGETS opserve_op_api LIBRARY DESTINATION lib)
set_target_properties(opserve opserve-server PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
install(DIRECTORY protos/opserve DESTINATION share/opserve/protos)

# The operator headers, gathered in one folder. The build tree has links, which never go stale.
set(api_folder include/opserve/api)
file(REMOVE_RECURSE ${PROJECT_BINARY_DIR}/${api_folder})
foreach(part core kernels proto_registry)
  set(source_folder ${PROJECT_SOURCE_DIR}/${part}/include)
  install(DIRECTORY ${source_folder}/ DESTINATION ${api_folder})
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${source_folder} ${source_folder}/*)
  foreach(header IN LISTS headers)
    set(link ${PROJECT_BINARY_DIR}/${api_folder}/${header})
    cmake_path(GET link PARENT_PATH link_folder)
    file(MAKE_DIRECTORY ${link_folder})
    file(CREATE_LINK ${source_folder}/${header} ${link} SYMBOLIC)
  endforeach()
endforeach()

set(package_folder lib/cmake/opserve)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/${package_folder}/opserveConfigVersion.cmake
  COMPATIBILITY SameMajorVersion)
foreach(name opserveConfig.cmake Plugin.cmake)
  configure_file(cmake/${name} ${package_folder}/${name} COPYONLY)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/${package_folder}/ DESTINATION ${package_folder})
