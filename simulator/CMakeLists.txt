# The simulated GPU; see docs/internals/simulator.md. It is part of the product. The target
# `gpusim` also builds the parts that only tests use.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

set(GPUSIM_OUTPUT "${PROJECT_BINARY_DIR}/gpusim")
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
add_custom_target(gpusim)
set(GPUSIM_INSTALL lib/vramshim-simulator)

add_custom_command(
  OUTPUT "${generated}/driver_defaults.S" "${generated}/driver_entries.inc"
         "${generated}/runtime_defaults.S"
  COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/entry_points.py"
          "${CUDA_INCLUDE_DIR}" "${generated}"
  DEPENDS entry_points.py)
add_custom_target(gpusim_entry_points DEPENDS "${generated}/driver_entries.inc")

# A double has the real library's file name, exports only its API and needs only glibc. -Bsymbolic
# keeps it from ever calling, or handing out, a preloaded library's function of the same name.
function(gpusim_double target folder soname version patterns)
  add_library(${target} SHARED ${ARGN})
  set(exports "${CMAKE_CURRENT_BINARY_DIR}/${target}.map")
  list(JOIN patterns "; " patterns)
  file(CONFIGURE OUTPUT "${exports}" CONTENT "${version} { global: ${patterns}; local: *; };\n")
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME "${soname}" SUFFIX "" LINK_DEPENDS "${exports}"
    LIBRARY_OUTPUT_DIRECTORY "${GPUSIM_OUTPUT}/${folder}")
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
    "LINKER:-Bsymbolic,-z,defs,-z,nodelete,-z,noexecstack,--as-needed,--gc-sections,--strip-debug"
    "LINKER:--version-script=${exports}")
  add_dependencies(${target} gpusim_entry_points)
  add_dependencies(gpusim ${target})
endfunction()

vramshim_sources(common_sources common)
add_library(gpusim_common OBJECT ${common_sources})
target_link_libraries(gpusim_common PUBLIC vramshim::cuda_headers Threads::Threads)

vramshim_sources(driver_sources driver rehearsal)
gpusim_double(gpusim_driver driver libcuda.so.1 "" "cu*;gpusimBlockFreed"
  ${driver_sources} "${generated}/driver_defaults.S")
target_include_directories(gpusim_driver PRIVATE "${generated}")
target_link_libraries(gpusim_driver PRIVATE gpusim_common ${CMAKE_DL_LIBS})
install(DIRECTORY rehearsal/python/ DESTINATION "${GPUSIM_INSTALL}/rehearsal"
  PATTERN __pycache__ EXCLUDE)

if(VRAMSHIM_TESTS)
  include(cupti/traced.cmake)
endif()

gpusim_double(gpusim_nvml driver libnvidia-ml.so.1 "" "nvml*" nvml/nvml.cc)
target_link_libraries(gpusim_nvml PRIVATE gpusim_common)

vramshim_sources(redirect_sources redirect)
gpusim_double(gpusim_redirect . redirect.so "" "la_*" ${redirect_sources})
target_compile_options(gpusim_redirect PRIVATE -fno-exceptions -fno-threadsafe-statics)

# The runtime uses no C++ library, so that C programs can link the archive too.
vramshim_sources(runtime_sources runtime)
function(gpusim_runtime_dialect target)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-threadsafe-statics>")
  target_link_libraries(${target} PUBLIC vramshim::cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

add_library(gpusim_runtime OBJECT ${runtime_sources})
gpusim_runtime_dialect(gpusim_runtime)
foreach(major 12 13)
  gpusim_double(gpusim_cudart${major} runtime libcudart.so.${major} libcudart.so.${major}
    "cuda*;__cuda*" runtime/abi/cuda${major}.cc "${generated}/runtime_defaults.S")
  gpusim_runtime_dialect(gpusim_cudart${major})
  target_link_libraries(gpusim_cudart${major} PRIVATE gpusim_runtime)
endforeach()

# Link this to give a library a private runtime, as nvcc does by default.
add_library(gpusim_cudart_static STATIC ${runtime_sources} runtime/abi/cuda13.cc)
gpusim_runtime_dialect(gpusim_cudart_static)
set_target_properties(gpusim_cudart_static PROPERTIES
  OUTPUT_NAME cudart_static CXX_VISIBILITY_PRESET hidden
  ARCHIVE_OUTPUT_DIRECTORY "${GPUSIM_OUTPUT}/runtime")
add_dependencies(gpusim gpusim_cudart_static)

gpusim_double(gpusim_cublas libraries libcublas.so "" "cublas*" libraries/cublas.cc)
gpusim_double(gpusim_cublas_lt libraries libcublasLt.so "" "cublas*" libraries/cublas_lt.cc)
gpusim_double(gpusim_nvrtc libraries libnvrtc.so "" "nvrtc*" libraries/nvrtc.cc)
gpusim_double(gpusim_others libraries libothers.so "" "cu*" libraries/others.cc)

# Like NVIDIA's, these two have a private runtime.
add_library(gpusim_cudnn OBJECT cudnn/backend.cc cudnn/engines.cc cudnn/layers.cc cudnn/rnn.cc)
target_link_libraries(gpusim_cudnn PRIVATE vramshim::cuda_headers)
foreach(major 8 9)
  gpusim_double(gpusim_cudnn${major} libraries libcudnn.so.${major} "" "cudnn*" cudnn/version.cc)
  target_compile_definitions(gpusim_cudnn${major} PRIVATE GPUSIM_CUDNN_MAJOR=${major})
  target_link_libraries(gpusim_cudnn${major} PRIVATE gpusim_cudnn gpusim_cudart_static)
endforeach()

vramshim_sources(nccl_sources nccl)
gpusim_double(gpusim_nccl libraries libnccl.so.2 "" "nccl*" ${nccl_sources})
target_link_libraries(gpusim_nccl PRIVATE gpusim_common gpusim_cudart_static)
# ncclBcast reaches this through the loader, and so through a preloaded library a second time.
target_link_options(gpusim_nccl PRIVATE "LINKER:--export-dynamic-symbol=ncclBroadcast")

# No search path names the installed folder, so a job meets these only through LD_AUDIT.
foreach(name redirect driver nvml cudart12 cudart13 cublas cublas_lt nvrtc others cudnn8 cudnn9 nccl)
  get_target_property(folder gpusim_${name} LIBRARY_OUTPUT_DIRECTORY)
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${GPUSIM_OUTPUT}")
  vramshim_remove_rpath(gpusim_${name})
  cmake_path(SET folder NORMALIZE "${GPUSIM_INSTALL}/${folder}")
  install(TARGETS gpusim_${name} LIBRARY DESTINATION "${folder}")
  add_dependencies(product gpusim_${name})
endforeach()
install(DIRECTORY python DESTINATION "${GPUSIM_INSTALL}" PATTERN __pycache__ EXCLUDE)
