find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(simdjson CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(CLI11 CONFIG REQUIRED)

# The preload may need nothing but glibc, so zstd is always linked statically.
find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(ZSTD_STATIC_LIBRARY libzstd.a REQUIRED)
add_library(vramshim::zstd STATIC IMPORTED)
set_target_properties(vramshim::zstd PROPERTIES
  IMPORTED_LOCATION "${ZSTD_STATIC_LIBRARY}"
  INTERFACE_INCLUDE_DIRECTORIES "${ZSTD_INCLUDE_DIR}")

# Only NVIDIA's headers are used. Nothing that is installed links its libraries.
find_path(CUDA_INCLUDE_DIR cuda.h REQUIRED
  HINTS ENV CUDA_HOME PATHS /usr/local/cuda
  PATH_SUFFIXES targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include include)
add_library(vramshim::cuda_headers INTERFACE IMPORTED)
target_include_directories(vramshim::cuda_headers INTERFACE "${CUDA_INCLUDE_DIR}")
