opserve_add_test(plugins_test
  SOURCES ini_test.cc isolation_test.cc messages_test.cc
  LIBRARIES opserve_plugins LABELS threads)
target_compile_definitions(plugins_test PRIVATE FAULTS_PLUGIN="${CMAKE_CURRENT_BINARY_DIR}/faults")
add_dependencies(plugins_test faults)

# Broken on purpose. A sanitizer or the optimizer would get to the faults before opserve does.
foreach(name bugs faults nodes)
  opserve_add_plugin(${name} SOURCES ${name}_plugin.cc)
  target_compile_options(${name} PRIVATE -O0 -fno-sanitize=all)
endforeach()
