# The programs and libraries whose stacks the tests in this folder read.
add_custom_target(native_test_programs DEPENDS gpusim)

function(native_test_target name source build_id)
  if(name MATCHES "^lib")
    add_library(${name} SHARED programs/${source}.cc)
    set_target_properties(${name} PROPERTIES PREFIX "")
  else()
    add_executable(${name} programs/${source}.cc)
  endif()
  target_compile_options(${name} PRIVATE -O2 -g -fno-optimize-sibling-calls)
  target_link_options(${name} PRIVATE "LINKER:--build-id=${build_id}")
  target_link_libraries(${name} PRIVATE
    ${ARGN} vramshim::cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
  add_dependencies(native_test_programs ${name})
endfunction()

native_test_target(odd_stacks odd_stacks sha1 gpusim_driver)
native_test_target(solver solver sha1 gpusim_cudart_static)
native_test_target(solver_without_id solver none gpusim_cudart_static)
native_test_target(libsmall_frame plugin sha1 gpusim_driver)
native_test_target(liblarge_frame plugin sha1 gpusim_driver)
target_compile_definitions(libsmall_frame PRIVATE FRAME_BYTES=256)
target_compile_definitions(liblarge_frame PRIVATE FRAME_BYTES=1024)

add_executable(native_tests names_test.cc)
target_link_libraries(native_tests PRIVATE vramshim_analysis Catch2::Catch2WithMain)
vramshim_use_profile(native_tests cases)
add_test(NAME native_tests COMMAND native_tests)
