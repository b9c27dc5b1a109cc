# Usage: cmake -DSCRIPT=FILE -DHASH=FILE -P hash_script.cmake
# Writes the SHA-256 by which the page's content policy allows its script.
file(READ "${SCRIPT}" text)
# esbuild escapes `</script` but not this, after which a browser may read past the script's end.
if(text MATCHES "<!--")
  message(FATAL_ERROR "${SCRIPT} cannot go into the page, because it holds '<!--'")
endif()
file(SHA256 "${SCRIPT}" hash)
file(WRITE "${HASH}" "${hash}")
