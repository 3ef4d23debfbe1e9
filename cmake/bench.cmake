# Only `./dev bench` and `./dev lint` build this.
add_executable(lakekey_codecs EXCLUDE_FROM_ALL bench/codecs.cc)
target_link_libraries(lakekey_codecs PRIVATE lakekey_core)
