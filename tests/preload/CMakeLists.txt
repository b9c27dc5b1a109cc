add_executable(gpu_user programs/gpu_user.cc)
target_link_libraries(gpu_user PRIVATE
  gpusim_driver vramshim::cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(gpu_user PRIVATE "LINKER:--export-dynamic-symbol=getauxval")

add_library(odd_nvml SHARED programs/odd_nvml.cc)
target_link_libraries(odd_nvml PRIVATE vramshim::cuda_headers)
set_target_properties(odd_nvml PROPERTIES PREFIX "" OUTPUT_NAME libnvidia-ml SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY odd_nvml)

add_executable(system_tests system_test.cc)
target_link_libraries(system_tests PRIVATE vramshim_settings Catch2::Catch2WithMain)
add_test(NAME system_tests COMMAND system_tests)

add_custom_target(preload_test_programs DEPENDS gpusim gpu_user odd_nvml system_tests)
