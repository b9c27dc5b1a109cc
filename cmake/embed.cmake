# Puts a file's bytes into a target, and again whenever the file changes. The assembler copies them,
# so size costs no time. After vramshim_embed(my_target PageScript page/main.js), C++ reads them with
#
#   #include "reader/output/files/embedded.h"
#   VRAMSHIM_EMBEDDED(PageScript);  // Defines std::string_view PageScript().
#
# Call it in the directory that defines the target. The file may be one that the build generates.
function(vramshim_embed target symbol file)
  cmake_path(ABSOLUTE_PATH file NORMALIZE)
  string(REGEX REPLACE "([\\\\\"])" "\\\\\\1" quoted "${file}")
  set(source "${CMAKE_CURRENT_BINARY_DIR}/embedded/${symbol}.s")
  file(CONFIGURE OUTPUT "${source}" @ONLY CONTENT [[
  .section .rodata
  .globl vramshim_@symbol@_begin, vramshim_@symbol@_end
  .hidden vramshim_@symbol@_begin, vramshim_@symbol@_end
  .balign 16
vramshim_@symbol@_begin:
  .incbin "@quoted@"
vramshim_@symbol@_end:
  .byte 0
  .section .note.GNU-stack, "", %progbits
]])
  set_source_files_properties("${source}" PROPERTIES OBJECT_DEPENDS "${file}")
  target_sources(${target} PRIVATE "${source}")
endfunction()
