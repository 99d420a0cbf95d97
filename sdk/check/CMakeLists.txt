add_library(opserve_cli_check STATIC
  case_file.cc case_maker.cc check_plugin.cc comparison.cc guarded_memory.cc op_checker.cc report.cc
  trial.cc)
target_link_libraries(opserve_cli_check
  PUBLIC opserve_cli_io opserve_cli_local
  PRIVATE nlohmann_json::nlohmann_json)
opserve_optimize_lightly(opserve_cli_check)
