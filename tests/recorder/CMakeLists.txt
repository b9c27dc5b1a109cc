find_package(Catch2 3 CONFIG REQUIRED)

add_executable(recorder_writer writer_main.cc)
target_link_libraries(recorder_writer PRIVATE vramshim_recorder)

add_library(recorder_checks STATIC workload_check.cc)
target_link_libraries(recorder_checks PUBLIC vramshim_input)

add_executable(recorder_killer killer_main.cc)
target_link_libraries(recorder_killer PRIVATE recorder_checks)

file(GLOB cases CONFIGURE_DEPENDS *_test.cc)
add_executable(recorder_tests ${cases} recording_fixture.cc)
target_link_libraries(recorder_tests PRIVATE recorder_checks Catch2::Catch2WithMain)
add_test(NAME recorder_tests COMMAND recorder_tests)
