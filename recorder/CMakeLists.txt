vramshim_sources(sources .)
add_library(vramshim_recorder STATIC ${sources})
vramshim_in_job_dialect(vramshim_recorder)
target_link_libraries(vramshim_recorder PUBLIC vramshim::zstd Threads::Threads)
