find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(simdjson CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
# Only its header, and so no OpenSSL.
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)
find_package(ftxui CONFIG REQUIRED)
find_program(ESBUILD esbuild REQUIRED DOC "esbuild, which joins the page's modules")

find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
add_library(vramshim::utf8proc INTERFACE IMPORTED)
target_include_directories(vramshim::utf8proc INTERFACE "${UTF8PROC_INCLUDE_DIR}")
target_link_libraries(vramshim::utf8proc INTERFACE "${UTF8PROC_LIBRARY}")

# PlutoVG paints PNGs, in a font that is built in so that they look the same on any machine.
find_path(PLUTOVG_INCLUDE_DIR plutovg/plutovg.h REQUIRED)
find_library(PLUTOVG_LIBRARY plutovg REQUIRED)
add_library(vramshim::plutovg INTERFACE IMPORTED)
target_include_directories(vramshim::plutovg INTERFACE "${PLUTOVG_INCLUDE_DIR}")
target_link_libraries(vramshim::plutovg INTERFACE "${PLUTOVG_LIBRARY}")
find_file(VRAMSHIM_FONT DejaVuSans.ttf PATHS /usr /usr/local ENV CONDA_PREFIX
  PATH_SUFFIXES fonts share/fonts/truetype/dejavu share/fonts/dejavu share/fonts/dejavu-sans-fonts
    share/fonts/TTF share/fonts/truetype
  DOC "DejaVuSans.ttf, which is built into vramshim-report")
if(NOT VRAMSHIM_FONT)
  message(FATAL_ERROR "The pictures need the font DejaVuSans.ttf. Install it (fonts-dejavu-core "
    "on Debian, dejavu-sans-fonts on RHEL), or give its path with -DVRAMSHIM_FONT=FILE.")
endif()

# The preload may need nothing but glibc, so zstd is always linked statically.
find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(ZSTD_STATIC_LIBRARY libzstd.a REQUIRED)
add_library(vramshim::zstd STATIC IMPORTED)
set_target_properties(vramshim::zstd PROPERTIES
  IMPORTED_LOCATION "${ZSTD_STATIC_LIBRARY}"
  INTERFACE_INCLUDE_DIRECTORIES "${ZSTD_INCLUDE_DIR}")

# elfutils is under the LGPL, so it is always linked dynamically.
find_path(ELFUTILS_INCLUDE_DIR elfutils/libdw.h REQUIRED)
find_library(DW_LIBRARY libdw.so REQUIRED)
find_library(ELF_LIBRARY libelf.so REQUIRED)
add_library(vramshim::elfutils INTERFACE IMPORTED)
target_include_directories(vramshim::elfutils INTERFACE "${ELFUTILS_INCLUDE_DIR}")
target_link_libraries(vramshim::elfutils INTERFACE "${DW_LIBRARY}" "${ELF_LIBRARY}")

# Only NVIDIA's headers are used. Nothing that is installed links its libraries.
find_path(CUDA_INCLUDE_DIR cuda.h REQUIRED
  HINTS ENV CUDA_HOME PATHS /usr/local/cuda
  PATH_SUFFIXES targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include include)
find_path(CUPTI_INCLUDE_DIR cupti_callbacks.h REQUIRED
  HINTS "${CUDA_INCLUDE_DIR}" ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES extras/CUPTI/include)
add_library(vramshim::cuda_headers INTERFACE IMPORTED)
target_include_directories(vramshim::cuda_headers INTERFACE
  "${CUDA_INCLUDE_DIR}" "${CUPTI_INCLUDE_DIR}")
