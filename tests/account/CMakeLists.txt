# The programs and libraries whose memory the tests in this folder account for.
add_executable(iterate programs/iterate.cc)
target_link_libraries(iterate PRIVATE gpusim_cudart_static vramshim::cuda_headers ${CMAKE_DL_LIBS})
target_compile_options(iterate PRIVATE -g -O0)

add_library(sleeper SHARED programs/sleeper.cc)
target_link_libraries(sleeper PRIVATE gpusim_driver vramshim::cuda_headers)

add_custom_target(account_test_programs DEPENDS gpusim iterate sleeper plugin_static)
