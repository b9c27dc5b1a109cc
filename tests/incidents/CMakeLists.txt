add_executable(trimmer trimmer.cc)
target_link_libraries(trimmer PRIVATE vramshim_input)
vramshim_use_profile(trimmer cold)
