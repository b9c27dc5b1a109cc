# The programs and libraries that the tests in this folder drive.
add_executable(beside_the_loader programs/beside_the_loader.c)
target_link_libraries(beside_the_loader PRIVATE
  gpusim_driver gpusim_cudart13 vramshim::cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(beside_the_loader PRIVATE LINKER:-z,now LINKER:--export-dynamic-symbol=Hold)
add_library(slow_to_load MODULE programs/slow_to_load.c)

# NVTX's loader is compiled into each program, so it is tried in several forms.
function(nvtx_asker name position_independent)
  add_executable(${name} programs/nvtx_asker.c)
  target_link_libraries(${name} PRIVATE gpusim_driver vramshim::cuda_headers ${CMAKE_DL_LIBS})
  target_compile_options(${name} PRIVATE ${ARGN})
  if(NOT position_independent)
    set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_compile_options(${name} PRIVATE -fno-pie)
    target_link_options(${name} PRIVATE -no-pie)
  endif()
endfunction()
nvtx_asker(nvtx_asker_optimised ON -O3 -fno-plt)
nvtx_asker(nvtx_asker_plain ON -O0)
nvtx_asker(nvtx_asker_fixed OFF -O2)
add_library(asking SHARED programs/nvtx_asker.c)
target_link_libraries(asking PRIVATE gpusim_driver vramshim::cuda_headers ${CMAKE_DL_LIBS})
file(CONFIGURE OUTPUT empty.c CONTENT "")
add_executable(nvtx_asker_library "${CMAKE_CURRENT_BINARY_DIR}/empty.c")
target_link_libraries(nvtx_asker_library PRIVATE asking)

# The parts of a later PyTorch, under the real libraries' names.
foreach(part c10 torch_cpu torch_cuda c10_cuda)
  add_library(later_${part} SHARED programs/later_torch/${part}.cc)
  set_target_properties(later_${part} PROPERTIES OUTPUT_NAME ${part})
endforeach()
target_link_libraries(later_c10_cuda PRIVATE later_c10)
add_executable(later_torch programs/later_torch/main.cc)
target_link_libraries(later_torch PRIVATE
  "-Wl,--no-as-needed" later_c10_cuda later_torch_cuda later_torch_cpu)
