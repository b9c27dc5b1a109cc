# As plain C and not position-independent, which is the least that vramshim.h must work with.
add_executable(annotated programs/annotated.c)
target_include_directories(annotated PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(annotated PRIVATE gpusim_driver vramshim::cuda_headers ${CMAKE_DL_LIBS})
target_compile_options(annotated PRIVATE -Wpedantic)
set_target_properties(annotated PROPERTIES C_STANDARD 99 POSITION_INDEPENDENT_CODE OFF)

add_library(other_nvtx_tool SHARED programs/other_nvtx_tool.c)

add_custom_target(training_test_programs DEPENDS gpusim annotated other_nvtx_tool)
