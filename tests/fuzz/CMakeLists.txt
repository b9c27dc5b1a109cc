set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)

# A copy of the reader's layers under ASan and UBSan, with coverage for libFuzzer.
function(vramshim_sanitize name optimisation)
  add_library(${name} STATIC)
  foreach(layer IN LISTS ARGN)
    get_target_property(sources ${layer} SOURCES)
    # No fuzz target serves a page.
    list(FILTER sources EXCLUDE REGEX "\\.s$|/reader/output/(page|server)/")
    get_target_property(libraries ${layer} LINK_LIBRARIES)
    list(FILTER libraries EXCLUDE REGEX "^vramshim_(allocator|input|model|analysis)$")
    target_sources(${name} PRIVATE ${sources})
    target_link_libraries(${name} PUBLIC ${libraries})
  endforeach()
  # Abseil changes its containers' layout when it sees ASan, and its library was built without.
  target_compile_options(${name} PRIVATE ${optimisation}
    -U__SANITIZE_ADDRESS__ -U__has_feature
    ${sanitizers} -D_GLIBCXX_ASSERTIONS -fsanitize-coverage=trace-pc,trace-cmp
    # The checks for null keep Abseil from compiling, and a null pointer faults anyway.
    -fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute,vptr
    -fno-sanitize-address-use-after-scope -w)
  target_link_options(${name} PUBLIC ${sanitizers} LINKER:--wrap=__sanitizer_cov_trace_pc)
  vramshim_compile_in_batches(${name})
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# A test that reads bad input links this in place of the two layers.
vramshim_sanitize(vramshim_sanitized -O1 vramshim_allocator vramshim_input vramshim_model)
target_sources(vramshim_sanitized PRIVATE "${PROJECT_SOURCE_DIR}/recorder/headers.cc")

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

option(VRAMSHIM_SANITIZE_REPORTS "Fuzz with analysis and output sanitized too, which is slow to build" OFF)
if(VRAMSHIM_SANITIZE_REPORTS)
  # Fuzz inputs are small, and optimising these layers would take longer still.
  vramshim_sanitize(fuzz_reports -O0 vramshim_analysis vramshim_output)
  target_link_libraries(fuzz_reports PUBLIC vramshim_sanitized)
else()
  # As files, so that they do not bring the plain input and model layers with them.
  add_library(fuzz_reports INTERFACE)
  add_dependencies(fuzz_reports vramshim_output)
  target_link_libraries(fuzz_reports INTERFACE
    $<TARGET_FILE:vramshim_output> $<TARGET_FILE:vramshim_analysis> vramshim_sanitized)
endif()

# Each NAME_fuzzer.cc here is a target of that name, which test_fuzz.py runs.
add_library(fuzz_reading STATIC reading.cc reporting.cc)
target_compile_options(fuzz_reading PUBLIC -O1)
target_link_libraries(fuzz_reading PUBLIC fuzz_reports)
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cc)
foreach(fuzzer IN LISTS fuzzers)
  cmake_path(GET fuzzer STEM name)
  add_executable(${name} "${fuzzer}")
  target_link_libraries(${name} PRIVATE fuzz_reading "${LIBFUZZER}" ${CMAKE_DL_LIBS})
endforeach()
