# One static library a layer, from its folder and subfolders. Each links the one before it.
function(vramshim_reader_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${name}/*.cc")
  add_library(vramshim_${name} STATIC ${sources})
  target_link_libraries(vramshim_${name} PUBLIC ${ARGN})
endfunction()

vramshim_reader_layer(input vramshim_recorder simdjson::simdjson vramshim::zstd ZLIB::ZLIB
  absl::btree absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::statusor absl::str_format
  absl::strings absl::time vramshim::elfutils)
vramshim_reader_layer(model vramshim_input)
vramshim_reader_layer(analysis vramshim_model absl::node_hash_map)
