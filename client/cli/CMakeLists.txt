# From arguments to a call, and from its result to text and files.
add_library(opserve_cli_io STATIC
  files.cc words.cc
  input/call_builder.cc input/dtype_choice.cc input/generated_values.cc input/json_input.cc
  input/literal.cc input/value_reader.cc
  output/graph_drawing.cc output/json_output.cc output/output_files.cc output/progress_line.cc
  output/text_output.cc output/value_printer.cc)
target_link_libraries(opserve_cli_io
  PUBLIC opserve_client opserve_core
  PRIVATE absl::cleanup nlohmann_json::nlohmann_json opserve_binding)

add_library(opserve_cli_local STATIC backends/local_setup.cc backends/plugin_trial.cc)
target_link_libraries(opserve_cli_local PUBLIC opserve_client opserve_plugins)

add_executable(opserve
  backends/local_backend.cc backends/remote_backend.cc
  commands/bench_command.cc commands/command_line.cc commands/commands.cc commands/flag_values.cc
  commands/graph_commands.cc commands/main.cc commands/profile.cc commands/resident_commands.cc
  commands/security_flags.cc)
target_compile_definitions(opserve PRIVATE OPSERVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(opserve PRIVATE
  CLI11::CLI11 absl::str_format nlohmann_json::nlohmann_json
  opserve_builtins opserve_cli_check opserve_cli_io opserve_cli_local
  opserve_cli_project opserve_client opserve_model_files opserve_service opserve_standard_streams)
opserve_optimize_lightly(opserve opserve_cli_io opserve_cli_local)
# CLI11 is slow to optimize, and arguments are read only once.
set_source_files_properties(commands/command_line.cc PROPERTIES COMPILE_OPTIONS -O0)
