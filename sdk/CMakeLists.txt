add_subdirectory(check)
add_subdirectory(compat)
add_subdirectory(ops)
add_subdirectory(project)
