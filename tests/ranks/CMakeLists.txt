add_library(loopback MODULE programs/loopback.cc)
target_link_libraries(loopback PRIVATE ${CMAKE_DL_LIBS})
add_library(later_clock MODULE programs/later_clock.cc)
