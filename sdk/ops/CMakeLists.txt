# The built-ins' prototypes, under the names that the vendor's have, and the bare names by which
# graph programs include the API. The folder comes last on the include path.
set(folder ${PROJECT_BINARY_DIR}/include/opserve/ops)
configure_file(all_ops.h ${folder}/all_ops.h COPYONLY)
foreach(family
    array bitwise elewise_calculation image linalg math matrix_calculation nn nn_calculation nn_norm
    nn_pooling nonlinear_fuc pad quantize random reduce selection spectral split_combination
    transformation)
  file(CONFIGURE OUTPUT ${folder}/${family}_ops.h CONTENT "#include \"all_ops.h\"\n")
endforeach()
foreach(header graph operator tensor types)
  file(CONFIGURE OUTPUT ${folder}/${header}.h CONTENT "#include <graph/${header}.h>\n")
endforeach()
file(CONFIGURE OUTPUT ${folder}/ge_error_codes.h CONTENT "#include <graph/types.h>\n")
# For adapters.
file(CONFIGURE OUTPUT ${folder}/json.hpp CONTENT "#include <nlohmann/json.hpp>\n")

add_library(opserve_prototype_headers INTERFACE)
target_compile_options(opserve_prototype_headers INTERFACE -idirafter${folder})

install(DIRECTORY ${folder} DESTINATION include/opserve)
