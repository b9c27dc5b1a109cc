add_executable(scripted_writer scripted_writer.cc)
target_link_libraries(scripted_writer PRIVATE vramshim_recorder)

file(GLOB cases CONFIGURE_DEPENDS *_test.cc)
add_executable(reader_tests ${cases})
target_link_libraries(reader_tests PRIVATE vramshim_output Catch2::Catch2WithMain)
vramshim_use_profile(reader_tests cases)
add_test(NAME reader_tests COMMAND reader_tests)
