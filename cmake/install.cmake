find_program(PATCHELF patchelf)

# Some compilers, conda's among them, write their own folder into every binary as an RPATH.
function(vramshim_remove_rpath target)
  if(PATCHELF)
    add_custom_command(TARGET ${target} POST_BUILD
      COMMAND "${PATCHELF}" --remove-rpath "$<TARGET_FILE:${target}>")
  endif()
endfunction()
