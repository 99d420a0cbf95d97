# opserve_add_plugin(TARGET
#   SOURCES files...          Prototypes, shape functions and kernels
#   [PROTOTYPES headers...]   Headers with REG_OP that no source includes
#   [OP_INFO files...]        AI CPU op info files
#   [OPERATORS names...]      Serve only these
#   [OUTPUT_DIRECTORY dir])   The plugin's folder; by default TARGET in the current binary folder
#
# Makes the same folder as `opserve build`. TARGET is an ordinary module library.
function(opserve_add_plugin target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "OUTPUT_DIRECTORY"
    "SOURCES;PROTOTYPES;OP_INFO;OPERATORS")
  if(ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "opserve_add_plugin: unknown arguments: ${ARG_UNPARSED_ARGUMENTS}")
  elseif(NOT ARG_SOURCES)
    message(FATAL_ERROR "opserve_add_plugin: ${target} needs SOURCES")
  endif()
  set(folder ${target})
  if(ARG_OUTPUT_DIRECTORY)
    set(folder "${ARG_OUTPUT_DIRECTORY}")
  endif()
  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

  add_library(${target} MODULE ${ARG_SOURCES})
  target_link_libraries(${target} PRIVATE opserve::op_api)
  target_compile_features(${target} PRIVATE cxx_std_17)
  # Fusing a*b+c only in some loops would make a result depend on where a block ends. -g1 keeps
  # what a backtrace needs.
  target_compile_options(${target} PRIVATE
    -ffp-contract=off $<$<NOT:$<CONFIG:Debug,RelWithDebInfo>>:-g1>)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME plugin
    PREFIX ""
    # A generator expression keeps multi-config generators from adding a subfolder.
    LIBRARY_OUTPUT_DIRECTORY "$<1:${folder}>"
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    # The process that loads a plugin has the library already.
    SKIP_BUILD_RPATH ON
    INSTALL_RPATH "")
  # Clang leaves a sanitizer's symbols for the program to define.
  get_target_property(options ${target} COMPILE_OPTIONS)
  if(NOT "${CMAKE_CXX_FLAGS};${options}" MATCHES "-fsanitize")
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()

  _opserve_quote_include_folders(${target} ${ARG_SOURCES} ${ARG_PROTOTYPES})
  _opserve_compile_prototypes(${target} ${ARG_PROTOTYPES})
  _opserve_copy_op_info(${target} "${folder}/op_info" ${ARG_OP_INFO})
  set(manifest "[plugin]\nabi = 1\n")
  if(ARG_OPERATORS)
    list(JOIN ARG_OPERATORS ", " operators)
    string(APPEND manifest "operators = ${operators}\n")
  endif()
  set(staged "${CMAKE_CURRENT_BINARY_DIR}/${target}_plugin.ini")
  file(GENERATE OUTPUT "${staged}" CONTENT "${manifest}")
  _opserve_copy_after_link(${target} "${staged}" "${folder}/plugin.ini")
endfunction()

# No sooner, or a server that reloads during a build would pair the new file with the old code.
function(_opserve_copy_after_link target file copy)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${file}")
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${file}" "${copy}")
endfunction()

# Not -I, by which a project's "complex.h" would stand in for the system's <complex.h>.
function(_opserve_quote_include_folders target)
  foreach(file IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH file NORMALIZE)
    cmake_path(GET file PARENT_PATH folder)
    target_compile_options(${target} PRIVATE "-iquote${folder}")
  endforeach()
endfunction()

function(_opserve_compile_prototypes target)
  foreach(header IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH header NORMALIZE)
    string(SHA1 name "${header}")
    set(source "${CMAKE_CURRENT_BINARY_DIR}/${target}_prototypes/${name}.cc")
    file(CONFIGURE OUTPUT "${source}" CONTENT "#include \"@header@\"\n" @ONLY)
    target_sources(${target} PRIVATE "${source}")
  endforeach()
endfunction()

function(_opserve_copy_op_info target folder)
  file(GLOB stale "${folder}/*.ini")
  set(copies)
  foreach(file IN LISTS ARGN)
    cmake_path(GET file STEM LAST_ONLY stem)
    set(copy "${folder}/${stem}.ini")
    if(copy IN_LIST copies)
      message(FATAL_ERROR "opserve_add_plugin: two OP_INFO files are named ${stem}; rename one")
    endif()
    cmake_path(ABSOLUTE_PATH file NORMALIZE)
    _opserve_copy_after_link(${target} "${file}" "${copy}")
    list(APPEND copies "${copy}")
    list(REMOVE_ITEM stale "${copy}")
  endforeach()
  if(stale)
    add_custom_command(TARGET ${target} POST_BUILD VERBATIM
      COMMAND "${CMAKE_COMMAND}" -E rm -f ${stale})
  endif()
endfunction()
