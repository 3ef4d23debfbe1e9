# The native module. tools/bundle.py makes the package and the wheel around it.
find_package(Python 3.11 REQUIRED COMPONENTS Development.SABIModule)

file(GLOB binding_sources CONFIGURE_DEPENDS src/python/*.cc)
Python_add_library(lakekey_python MODULE USE_SABI 3.11 ${binding_sources})
set_target_properties(lakekey_python PROPERTIES OUTPUT_NAME _native SUFFIX .abi3.so)
target_compile_definitions(lakekey_python PRIVATE PY_SSIZE_T_CLEAN)
target_link_libraries(lakekey_python PRIVATE lakekey_commands lakekey_core)
defer_libraries(lakekey_python)
add_dependencies(lakekey_python lakekey_cli)

# Nothing else is exported, so no other module in the process can bind to our Arrow or fmt.
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: PyInit__native; local: *; };\n")
target_link_options(lakekey_python PRIVATE LINKER:--version-script=${CMAKE_BINARY_DIR}/exports.map)
