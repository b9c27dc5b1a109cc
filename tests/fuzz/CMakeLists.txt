# vramshim_sanitized is the input and model layers under ASan and UBSan, with coverage for
# libFuzzer. A test that reads bad input links it in place of those layers.
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
add_library(vramshim_sanitized STATIC "${PROJECT_SOURCE_DIR}/recorder/headers.cc")
foreach(layer vramshim_input vramshim_model)
  get_target_property(sources ${layer} SOURCES)
  get_target_property(libraries ${layer} LINK_LIBRARIES)
  list(REMOVE_ITEM libraries vramshim_input)
  target_sources(vramshim_sanitized PRIVATE ${sources})
  target_link_libraries(vramshim_sanitized PUBLIC ${libraries})
endforeach()
# Abseil changes its containers' layout when it sees ASan, and its library was built without.
target_compile_options(vramshim_sanitized PUBLIC -O1
  PRIVATE -U__SANITIZE_ADDRESS__ -U__has_feature
  ${sanitizers} -D_GLIBCXX_ASSERTIONS -fsanitize-coverage=trace-pc,trace-cmp
  # The checks for null keep Abseil from compiling, and a null pointer faults anyway.
  -fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute,vptr
  -fno-sanitize-address-use-after-scope -w)
target_link_options(vramshim_sanitized PUBLIC ${sanitizers} LINKER:--wrap=__sanitizer_cov_trace_pc)
vramshim_compile_in_batches(vramshim_sanitized)
set_target_properties(vramshim_sanitized PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_library(sanitizer_support OBJECT sanitizer_support.cc)
target_link_libraries(vramshim_sanitized INTERFACE $<TARGET_OBJECTS:sanitizer_support>)
add_dependencies(vramshim_sanitized sanitizer_support)

file(GLOB runtime_folders "${CMAKE_PREFIX_PATH}/lib/clang/*/lib/*" "/usr/lib/llvm-*/lib/clang/*/lib/*")
find_library(LIBFUZZER NAMES clang_rt.fuzzer clang_rt.fuzzer-${CMAKE_SYSTEM_PROCESSOR}
  HINTS ${runtime_folders})
if(NOT LIBFUZZER)
  message(WARNING "libFuzzer (from compiler-rt) was not found, so the fuzz targets are left out")
  return()
endif()

# Each NAME_fuzzer.cc here is a target of that name, which test_fuzz.py runs.
add_library(fuzz_reading STATIC reading.cc)
target_link_libraries(fuzz_reading PUBLIC vramshim_sanitized)
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cc)
foreach(fuzzer IN LISTS fuzzers)
  cmake_path(GET fuzzer STEM name)
  add_executable(${name} "${fuzzer}")
  target_link_libraries(${name} PRIVATE fuzz_reading "${LIBFUZZER}" ${CMAKE_DL_LIBS})
endforeach()
