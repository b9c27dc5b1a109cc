find_package(Catch2 3 CONFIG REQUIRED)

add_executable(whatif_tests whatif_test.cc)
target_link_libraries(whatif_tests PRIVATE vramshim_analysis Catch2::Catch2WithMain)
target_compile_options(whatif_tests PRIVATE -O0)
add_test(NAME whatif_tests COMMAND whatif_tests)
