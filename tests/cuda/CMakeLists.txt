# The programs and libraries that the tests in this folder drive.
add_custom_target(cuda_test_programs DEPENDS gpusim)

function(cuda_test_target name type source)
  if(type STREQUAL "PROGRAM")
    add_executable(${name} programs/${source}.cc)
  else()
    add_library(${name} SHARED programs/${source}.cc)
    set_target_properties(${name} PROPERTIES PREFIX "")
  endif()
  target_link_libraries(${name} PRIVATE
    ${ARGN} vramshim::cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
  add_dependencies(cuda_test_programs ${name})
endfunction()

cuda_test_target(driver_script PROGRAM driver_script gpusim_driver)
cuda_test_target(loader_script PROGRAM loader_script)
cuda_test_target(random_families PROGRAM random_families gpusim_driver gpusim_cudart13)
cuda_test_target(patching_program PROGRAM patching_program gpusim_driver gpusim_cudart13)
cuda_test_target(replay_totals PROGRAM replay_totals vramshim_model)
cuda_test_target(careless_preload LIBRARY careless_preload gpusim_driver)
cuda_test_target(future_driver LIBRARY future_driver)
cuda_test_target(other_preload LIBRARY other_preload)
cuda_test_target(resolver_spy LIBRARY resolver_spy)

cuda_test_target(plugin_cuda12 LIBRARY plugin gpusim_cudart12)
cuda_test_target(plugin_cuda13 LIBRARY plugin gpusim_cudart13)
cuda_test_target(plugin_static LIBRARY plugin gpusim_cudart_static)

find_library(REAL_CUDART libcudart.so REQUIRED HINTS "${CUDA_INCLUDE_DIR}/../lib")
find_library(REAL_CUDART_STATIC libcudart_static.a REQUIRED HINTS "${CUDA_INCLUDE_DIR}/../lib")
cuda_test_target(plugin_real_shared LIBRARY plugin "${REAL_CUDART}")
cuda_test_target(plugin_real_static LIBRARY plugin "${REAL_CUDART_STATIC}" rt)
