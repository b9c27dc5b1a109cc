# Includes are written from the repository's root: "recorder/format.h".
include_directories("${PROJECT_SOURCE_DIR}")
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
add_compile_definitions(VRAMSHIM_VERSION="${PROJECT_VERSION}")

# For code that runs inside the user's job. It has no C++ runtime, but keeps unwind
# tables so that the framework's exceptions pass through its frames.
function(vramshim_in_job_dialect target)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti;-fno-threadsafe-statics>"
    -fasynchronous-unwind-tables -ftls-model=initial-exec -ffunction-sections -fdata-sections
    -fno-plt -U_FORTIFY_SOURCE)
  set_target_properties(${target} PROPERTIES
    C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# Parsing these takes longer than all else in most of the reader's files. A compiler cache copes
# badly with precompiled headers, so with one they are left out.
function(vramshim_precompile target)
  if(CMAKE_CXX_COMPILER_LAUNCHER)
    return()
  endif()
  if(ARGN)
    target_precompile_headers(${target} REUSE_FROM ${ARGN})
    return()
  endif()
  target_precompile_headers(${target} PRIVATE
    <algorithm> <cmath> <deque> <filesystem> <functional> <map> <memory> <numeric> <optional>
    <ranges> <set> <span> <string> <variant> <vector>
    <absl/container/btree_map.h> <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h>
    <absl/status/statusor.h> <absl/strings/str_cat.h> <absl/strings/str_format.h>
    <absl/strings/str_join.h> <absl/strings/str_split.h> <absl/time/time.h>)
endfunction()

# Every .cc file directly in the named folders of the current directory.
function(vramshim_sources variable)
  list(TRANSFORM ARGN APPEND "/*.cc" OUTPUT_VARIABLE patterns)
  file(GLOB found CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()
