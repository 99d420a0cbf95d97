add_library(opserve_cli_check STATIC
  case_entries.cc case_file.cc case_maker.cc check_plugin.cc comparison.cc guarded_memory.cc
  op_checker.cc random_tensor.cc references.cc report.cc saved_case.cc trial.cc variations.cc)
target_link_libraries(opserve_cli_check
  PUBLIC opserve_cli_io opserve_cli_local
  PRIVATE absl::cleanup nlohmann_json::nlohmann_json opserve_cli_project)
opserve_optimize_lightly(opserve_cli_check)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS run_references.py)
file(READ run_references.py program)
file(CONFIGURE OUTPUT reference_runner.inc CONTENT [[R"python(@program@)python"]] @ONLY)
target_include_directories(opserve_cli_check PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
