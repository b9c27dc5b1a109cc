# The programs, which test_recorder.py runs.
add_executable(recorder_writer writer_main.cc)
target_link_libraries(recorder_writer PRIVATE vramshim_recorder rt)

add_library(recorder_checks OBJECT workload_check.cc)
target_link_libraries(recorder_checks PUBLIC vramshim_recorder absl::flat_hash_set)

add_executable(recorder_killer killer_main.cc)
target_link_libraries(recorder_killer PRIVATE recorder_checks vramshim_input)

get_target_property(recorder_sources vramshim_recorder SOURCES)
add_executable(recorder_racer racer_main.cc ${recorder_sources})
target_compile_options(recorder_racer PRIVATE -O1 -fno-exceptions -fsanitize=thread)
target_link_options(recorder_racer PRIVATE -fsanitize=thread LINKER:--wrap=syscall)
target_link_libraries(recorder_racer PRIVATE vramshim::zstd Threads::Threads)
set_target_properties(recorder_racer PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# The cases. Those that give the reader damaged files run under ASan and UBSan.
add_library(recorder_fixture OBJECT recording_fixture.cc faults.cc)
target_link_libraries(recorder_fixture PUBLIC vramshim_recorder absl::flat_hash_set)
foreach(function access fallocate mkdir rename statfs syscall unlink)
  target_link_options(recorder_fixture INTERFACE LINKER:--wrap=${function})
endforeach()

function(recorder_cases name reader)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -O1)
  target_link_libraries(${name} PRIVATE
    recorder_fixture recorder_checks ${reader} Catch2::Catch2WithMain)
  add_test(NAME ${name} COMMAND ${name})
endfunction()
recorder_cases(recorder_tests vramshim_input
  fault_test.cc lifecycle_test.cc prune_test.cc spool_test.cc trimming_test.cc)
recorder_cases(damage_tests vramshim_sanitized damage_test.cc)
