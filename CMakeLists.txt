cmake_minimum_required(VERSION 3.22)
project(vramshim VERSION 0.1.0 LANGUAGES C CXX ASM)

option(VRAMSHIM_TESTS "Build the tests, the simulated GPU and the benchmarks" OFF)
# With a compiler cache, single files are quicker to rebuild.
include(CMakeDependentOption)
cmake_dependent_option(VRAMSHIM_BATCHES "Compile the reader's files in batches" ON
  "NOT CMAKE_CXX_COMPILER_LAUNCHER" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(cmake/dependencies.cmake)
include(cmake/dialects.cmake)
include(cmake/embed.cmake)
include(cmake/install.cmake)

add_subdirectory(recorder)
add_subdirectory(reader)
add_subdirectory(shim)
add_subdirectory(packaging)
vramshim_install_product(vramshim-report vramshim-run)

if(VRAMSHIM_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
