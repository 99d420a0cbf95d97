# `opserve new` and `opserve build`.
add_library(opserve_cli_project STATIC
  build_plugin.cc compile_commands.cc compiler.cc installation.cc jobs.cc new_project.cc
  objects.cc op_choice.cc project_template.cc registration_scan.cc source_tree.cc staged_plugin.cc
  text_files.cc tree_view.cc vendor_headers.cc)
target_link_libraries(opserve_cli_project
  PUBLIC opserve_core PRIVATE absl::cleanup nlohmann_json::nlohmann_json opserve_cli_io)
get_target_property(eigen_folder Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
target_compile_definitions(opserve_cli_project PRIVATE OPSERVE_EIGEN_FOLDER="${eigen_folder}")
opserve_optimize_lightly(opserve_cli_project)
