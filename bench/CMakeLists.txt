# Each file of programs/ is one program. They are left out of `all`.
add_custom_target(benchmarks)
file(GLOB programs CONFIGURE_DEPENDS programs/*.cc)
foreach(source IN LISTS programs)
  cmake_path(GET source STEM name)
  add_executable(bench_${name} EXCLUDE_FROM_ALL "${source}")
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(bench_${name} PRIVATE vramshim_recorder)
  add_dependencies(benchmarks bench_${name})
endforeach()

add_library(bench_callgrind_requests MODULE EXCLUDE_FROM_ALL programs/callgrind/requests.cc)
set_target_properties(bench_callgrind_requests PROPERTIES
  OUTPUT_NAME callgrind_requests PREFIX "" CXX_VISIBILITY_PRESET default)
add_dependencies(benchmarks bench_callgrind_requests)
