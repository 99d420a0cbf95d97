# An installation. The build tree has the same layout, so that `opserve build` and
# find_package(opserve) find their files by relative paths in either.

install(TARGETS opserve opserve-server RUNTIME DESTINATION bin)
install(TARGETS opserve_op_api LIBRARY DESTINATION lib)
set_target_properties(opserve opserve-server PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
install(DIRECTORY protos/inference protos/opserve DESTINATION share/opserve/protos)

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
foreach(name opserveConfig.cmake ClientDependencies.cmake Plugin.cmake)
  configure_file(cmake/${name} ${package_folder}/${name} COPYONLY)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/${package_folder}/ DESTINATION ${package_folder}
  PATTERN opserveClientTargets.cmake EXCLUDE)

# The C++ client, and the archives that it is made of.
set_target_properties(opserve_client PROPERTIES EXPORT_NAME client)
set(client_parts opserve_core opserve_grpc_bytes opserve_messages opserve_wire)
foreach(part IN LISTS client_parts)
  string(REPLACE opserve internal name ${part})
  set_target_properties(${part} PROPERTIES EXPORT_NAME ${name})
endforeach()
install(TARGETS opserve_client ${client_parts}
  EXPORT opserveClientTargets ARCHIVE DESTINATION lib/opserve INCLUDES DESTINATION include)
install(EXPORT opserveClientTargets NAMESPACE opserve:: DESTINATION ${package_folder})
export(EXPORT opserveClientTargets NAMESPACE opserve::
  FILE ${PROJECT_BINARY_DIR}/${package_folder}/opserveClientTargets.cmake)

# Installs a header and all of core/ that it includes, under opserve/: a user may have a core/ too.
function(opserve_install_client_header source name)
  set(copy ${PROJECT_BINARY_DIR}/client_headers/${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  string(REGEX MATCHALL "#include \"core/[^\"]+" includes "${text}")
  string(REPLACE "#include \"core/" "#include \"opserve/core/" text "${text}")
  file(WRITE ${copy} "${text}")
  list(TRANSFORM includes REPLACE "#include \"" "")
  foreach(included IN LISTS includes)
    opserve_install_client_header(${included} ${included})
  endforeach()
endfunction()
file(REMOVE_RECURSE ${PROJECT_BINARY_DIR}/client_headers)
opserve_install_client_header(client/cpp/include/opserve/client.h client.h)
install(DIRECTORY ${PROJECT_BINARY_DIR}/client_headers/ DESTINATION include/opserve)
