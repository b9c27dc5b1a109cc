# What needs nccl.h is compiled by the tests: see test_nccl.py.
add_executable(track_collectives programs/track_collectives.cc)
target_link_libraries(track_collectives PRIVATE vramshim_analysis)
