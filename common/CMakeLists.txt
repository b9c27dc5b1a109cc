# What the shim and the programs must agree on. It runs inside the job too, and holds no hook.

# Reads NVML, /proc and cgroups.
vramshim_sources(probe_sources probe)
add_library(vramshim_probe STATIC ${probe_sources})
vramshim_in_job_dialect(vramshim_probe)
target_link_libraries(vramshim_probe PRIVATE vramshim::cuda_headers ${CMAKE_DL_LIBS})

# What counts as a secret, and the text that it needs.
add_library(vramshim_secrets STATIC secret_names.cc secrets.cc text.cc)
vramshim_in_job_dialect(vramshim_secrets)
target_link_libraries(vramshim_secrets PUBLIC vramshim_recorder)

# Settings, and the job's name and folder.
add_library(vramshim_settings STATIC
  folders.cc job.cc launch.cc notice.cc platforms.cc settings.cc site_file.cc spare_stack.cc)
vramshim_in_job_dialect(vramshim_settings)
target_link_libraries(vramshim_settings PUBLIC vramshim_probe vramshim_recorder vramshim_secrets)
