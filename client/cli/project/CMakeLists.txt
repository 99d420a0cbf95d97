# `opserve new` and `opserve build`.
add_library(opserve_cli_project STATIC build_plugin.cc new_project.cc)
target_link_libraries(opserve_cli_project PUBLIC opserve_core)
