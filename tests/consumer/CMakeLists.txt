# A project outside lakekey that uses the installed library. tests/test_install.py builds it.
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES CXX)

find_package(lakekey 0.1 REQUIRED)
add_executable(count_duplicates count_duplicates.cc)
target_link_libraries(count_duplicates PRIVATE lakekey::lakekey)

# The test takes this source from docs/library.md.
if(MANUAL_EXAMPLE)
  add_executable(manual_example ${MANUAL_EXAMPLE})
  target_link_libraries(manual_example PRIVATE lakekey::lakekey)
endif()
