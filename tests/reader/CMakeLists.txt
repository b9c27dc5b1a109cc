find_package(Catch2 3 CONFIG REQUIRED)

add_executable(scripted_writer scripted_writer.cc)
target_link_libraries(scripted_writer PRIVATE vramshim_recorder)

file(GLOB cases CONFIGURE_DEPENDS *_test.cc)
add_executable(reader_tests ${cases})
target_link_libraries(reader_tests PRIVATE vramshim_output Catch2::Catch2WithMain)
# Test cases take far longer to optimise than to run.
target_compile_options(reader_tests PRIVATE -O0)
add_test(NAME reader_tests COMMAND reader_tests)
