file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cc *.S)
list(FILTER sources EXCLUDE REGEX "^(launch|system/probe)/")

# Reads NVML, /proc and cgroups, for the shim and for the programs.
vramshim_sources(probe_sources system/probe)
add_library(vramshim_probe STATIC ${probe_sources})
vramshim_in_job_dialect(vramshim_probe)
target_link_libraries(vramshim_probe PRIVATE vramshim::cuda_headers ${CMAKE_DL_LIBS})

# What counts as a secret, on which the shim and the reader must agree, and the text that it needs.
set(secrets_sources system/secret_names.cc system/secrets.cc system/text.cc)
list(REMOVE_ITEM sources ${secrets_sources})
add_library(vramshim_secrets STATIC ${secrets_sources})
vramshim_in_job_dialect(vramshim_secrets)
target_link_libraries(vramshim_secrets PUBLIC vramshim_recorder)

# Settings, and the job's name and folder, on which the shim and the programs must agree.
set(settings_sources folders job launch notice platforms settings site_file spare_stack)
list(TRANSFORM settings_sources REPLACE ".+" "system/\\0.cc")
list(REMOVE_ITEM sources ${settings_sources})
add_library(vramshim_settings STATIC ${settings_sources})
vramshim_in_job_dialect(vramshim_settings)
target_link_libraries(vramshim_settings PUBLIC vramshim_probe vramshim_recorder vramshim_secrets)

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

# It is outside the job, so it is ordinary C++.
vramshim_sources(launch_sources launch)
add_executable(vramshim-run ${launch_sources})
target_link_libraries(vramshim-run PRIVATE vramshim_settings)

# Every allocation passes through these, so they are optimised as one. Hooks that look at their
# own frame or return address must stay out of this list.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set_source_files_properties(
    origin.cc python/stack.cc torch/allocator_events.cc torch/autograd.cc torch/scopes.cc
    PROPERTIES COMPILE_OPTIONS -flto)
  target_link_options(vramshim PRIVATE -flto=1 -flto-partition=one)
endif()
