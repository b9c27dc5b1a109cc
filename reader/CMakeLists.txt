# One static library a layer, from its folder and subfolders. Each links the one before it.
function(vramshim_reader_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${name}/*.cc")
  add_library(vramshim_${name} STATIC ${sources})
  target_link_libraries(vramshim_${name} PUBLIC ${ARGN})
  vramshim_compile_in_batches(vramshim_${name})
endfunction()

vramshim_reader_layer(input vramshim_recorder simdjson::simdjson vramshim::zstd ZLIB::ZLIB
  absl::btree absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::statusor absl::str_format
  absl::status_macros absl::strings absl::time vramshim::elfutils)
vramshim_reader_layer(model vramshim_input)
vramshim_reader_layer(analysis vramshim_model absl::node_hash_map)
vramshim_reader_layer(output vramshim_analysis absl::function_ref)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS "cli/*.cc")
add_executable(vramshim-report ${sources})
target_link_libraries(vramshim-report PRIVATE
  vramshim_output vramshim_settings CLI11::CLI11 absl::status_macros)
# It runs once on a few words, and optimising CLI11 takes longer than any other file.
set_source_files_properties(cli/command_line.cc PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)
vramshim_compile_in_batches(vramshim-report)
