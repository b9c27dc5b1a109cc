file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cc *.S)
add_library(vramshim SHARED ${sources})
vramshim_in_job_dialect(vramshim)
target_link_libraries(vramshim PRIVATE
  vramshim_recorder vramshim_settings vramshim::cuda_headers ${CMAKE_DL_LIBS})

# A preload wins every symbol lookup, so it exports a fixed list and needs nothing but glibc.
# Linking with the C driver keeps libstdc++ out.
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(vramshim PROPERTIES
  LINKER_LANGUAGE C LINK_DEPENDS "${exports}" SKIP_BUILD_RPATH ON INSTALL_RPATH "")
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")
target_link_options(vramshim PRIVATE
  -static-libgcc "LINKER:--version-script=${exports}"
  "LINKER:--exclude-libs,ALL,--gc-sections,--as-needed,-z,defs,-z,now,-z,nodelete,-z,noexecstack")
vramshim_remove_rpath(vramshim)

# Every allocation passes through these, so they are optimised as one. Hooks that look at their
# own frame or return address must stay out of this list.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set_source_files_properties(
    origin.cc python/stack.cc torch/allocator_events.cc torch/autograd.cc torch/scopes.cc
    PROPERTIES COMPILE_OPTIONS -flto)
  target_link_options(vramshim PRIVATE -flto=1 -flto-partition=one)
endif()
