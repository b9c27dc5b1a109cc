vramshim_sources(sources .)
add_library(vramshim_recorder STATIC ${sources})
vramshim_in_job_dialect(vramshim_recorder)
target_link_libraries(vramshim_recorder PUBLIC vramshim::zstd Threads::Threads)

# It runs in the job's container, so like the preload it needs nothing but glibc.
add_executable(vramshim-keeper keeper/main.cc)
vramshim_in_job_dialect(vramshim-keeper)
target_link_libraries(vramshim-keeper PRIVATE vramshim_recorder)
set_target_properties(vramshim-keeper PROPERTIES
  LINKER_LANGUAGE C SKIP_BUILD_RPATH ON INSTALL_RPATH "")
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")
target_link_options(vramshim-keeper PRIVATE -static-libgcc "LINKER:--gc-sections,--as-needed")
vramshim_remove_rpath(vramshim-keeper)
