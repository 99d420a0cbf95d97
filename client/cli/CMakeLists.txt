# From arguments to a call, and from its result to text and files.
add_library(opserve_cli_io STATIC
  call_builder.cc dtype_choice.cc files.cc graph_drawing.cc json_input.cc json_output.cc literal.cc
  output_files.cc text_output.cc value_printer.cc value_reader.cc words.cc)
target_link_libraries(opserve_cli_io
  PUBLIC opserve_client opserve_core
  PRIVATE absl::cleanup nlohmann_json::nlohmann_json opserve_binding)

add_library(opserve_cli_local STATIC local_setup.cc)
target_link_libraries(opserve_cli_local PUBLIC opserve_client opserve_plugins)

add_subdirectory(check)
add_subdirectory(project)

add_executable(opserve
  command_line.cc commands.cc flag_values.cc graph_commands.cc local_backend.cc main.cc
  progress_line.cc remote_backend.cc resident_commands.cc security_flags.cc)
target_compile_definitions(opserve PRIVATE OPSERVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(opserve PRIVATE
  CLI11::CLI11 opserve_builtins opserve_cli_check opserve_cli_io opserve_cli_local
  opserve_cli_project opserve_client opserve_graph_files)
# CLI11 is slow to optimize, and arguments are read only once.
set_source_files_properties(command_line.cc PROPERTIES COMPILE_OPTIONS -O0)
