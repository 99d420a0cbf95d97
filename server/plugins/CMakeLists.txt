# What the server and its workers both need.
add_library(opserve_plugin_base STATIC folder/ini.cc library.cc messages.cc worker_channel.cc)
target_link_libraries(opserve_plugin_base PUBLIC opserve_engine PRIVATE ${CMAKE_DL_LIBS})

add_executable(opserve-worker
  worker/arena_view.cc worker/confinement.cc worker/constant_views.cc worker/death_note.cc
  worker/main.cc worker/server_link.cc worker/stage_runner.cc)
target_link_options(opserve-worker PRIVATE
  LINKER:--export-dynamic-symbol=__cxa_throw,--export-dynamic-symbol=__tsan_on_report)
target_link_libraries(opserve-worker PRIVATE
  opserve_plugin_base opserve_standard_streams ${OPSERVE_BACKTRACE_LIBRARY})
# By its path, since the rest of GCC's folder is not for other compilers.
target_compile_definitions(opserve-worker PRIVATE
  OPSERVE_BACKTRACE_HEADER="${OPSERVE_BACKTRACE_HEADER}")
set_target_properties(opserve-worker PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/opserve INSTALL_RPATH "$ORIGIN/..")
install(TARGETS opserve-worker DESTINATION lib/opserve)

add_library(opserve_plugins STATIC
  arena.cc fault.cc isolated_op.cc folder/library_copy.cc folder/plugin_folder.cc plugin_host.cc worker.cc
  worker_call.cc worker_command.cc worker_stock.cc)
target_link_libraries(opserve_plugins PUBLIC opserve_plugin_base PRIVATE absl::cleanup)
add_dependencies(opserve_plugins opserve-worker)
