# Parsing the standard library's and Abseil's headers takes about as long as compiling a batch of
# our own files, so they are precompiled.
set(VRAMSHIM_COMMON_HEADERS
  algorithm array cmath deque filesystem functional map memory numeric optional ostream ranges set
  span string vector
  absl/container/btree_map.h absl/container/flat_hash_map.h absl/container/flat_hash_set.h
  absl/functional/function_ref.h absl/status/status_macros.h absl/status/statusor.h
  absl/strings/str_cat.h absl/strings/str_format.h absl/strings/str_join.h
  absl/strings/str_replace.h absl/strings/str_split.h absl/time/clock.h)

# GCC accepts a precompiled header only under the flags that it was made with. A *profile* is
# therefore a set of flags together with the header that was made under them.
function(vramshim_add_profile name)
  cmake_parse_arguments(PARSE_ARGV 1 profile "" "" "FLAGS;HEADERS;LIBRARIES")
  set(source "${PROJECT_BINARY_DIR}/profiles/${name}.cc")
  file(CONFIGURE OUTPUT "${source}" CONTENT "")
  add_library(profile_${name} OBJECT EXCLUDE_FROM_ALL "${source}")
  # Programs would otherwise get -fPIE, and libraries -fPIC, under which no public function can be
  # inlined unless interposition is ruled out.
  set(flags -fPIC -fno-semantic-interposition ${profile_FLAGS})
  set_target_properties(profile_${name} PROPERTIES
    PROFILE_FLAGS "${flags}" EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(profile_${name} PRIVATE ${flags})
  target_link_libraries(profile_${name} PRIVATE absl::statusor ${profile_LIBRARIES})
  set(headers ${VRAMSHIM_COMMON_HEADERS} ${profile_HEADERS})
  list(TRANSFORM headers REPLACE ".+" "<\\0>")
  target_precompile_headers(profile_${name} PRIVATE ${headers})
endfunction()

function(vramshim_use_profile target name)
  get_target_property(flags profile_${name} PROFILE_FLAGS)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
  target_precompile_headers(${target} REUSE_FROM profile_${name})
endfunction()

# Code that runs for every event. Packing fields that were only just stored into vectors stalls a
# replay.
set(replay_flags -fno-tree-slp-vectorize)
vramshim_add_profile(hot FLAGS ${replay_flags})

# GCC would clear and copy each event with `rep stos` and `rep movs`, which are slow to start.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(APPEND replay_flags -mstringop-strategy=libcall)
endif()
vramshim_add_profile(decoding FLAGS ${replay_flags})

# Code that runs once, or once for each line or key press.
vramshim_add_profile(cold FLAGS -O1)

if(VRAMSHIM_TESTS)
  # Test cases take far longer to optimise than to run.
  find_package(Catch2 3 CONFIG REQUIRED)
  vramshim_add_profile(cases FLAGS -O0
    HEADERS catch2/catch_test_macros.hpp LIBRARIES Catch2::Catch2)
endif()
