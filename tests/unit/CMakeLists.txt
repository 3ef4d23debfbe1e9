find_package(GTest REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cc)
add_executable(lakekey_tests ${test_sources})
target_include_directories(lakekey_tests PRIVATE .)
# Test bodies gain nothing from optimisation, and compile several times faster without it.
target_compile_options(lakekey_tests PRIVATE -O0)
set_source_files_properties(delta/tables.cc postgres_translate_test.cc PROPERTIES
  COMPILE_DEFINITIONS LAKEKEY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(lakekey_tests PRIVATE lakekey_core GTest::gtest_main GTest::gmock)
defer_libraries(lakekey_tests)
group_by_folder(lakekey_tests)
add_test(NAME unit COMMAND lakekey_tests)
