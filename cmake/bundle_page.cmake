# Usage: cmake -DSOURCE=reader/output/page/source -DOUT=FOLDER -P bundle_page.cmake
# Joins the page's modules into one script and its style sheets into one, with no need for node.
# It knows the two forms that they use: `import { a, b } from "./c.js";` and `export` before a
# declaration. Each module keeps its own scope, and runs when it is first imported.
cmake_minimum_required(VERSION 3.22)

set(script [[
const definitions = {};
const modules = {};
const use = (name) => (modules[name] ??= definitions[name]());
]])
set(import_pattern "(^|\n)import ({[^}]*}) from \"([^\"]+)\";")
set(export_pattern "\nexport (async function|function|class|const) ([A-Za-z0-9_]+)")

file(GLOB_RECURSE names RELATIVE "${SOURCE}" "${SOURCE}/*.js")
foreach(name IN LISTS names)
  file(READ "${SOURCE}/${name}" text)
  cmake_path(GET name PARENT_PATH folder)
  while(text MATCHES "${import_pattern}")
    cmake_path(APPEND folder "${CMAKE_MATCH_3}" OUTPUT_VARIABLE imported)
    cmake_path(NORMAL_PATH imported)
    string(REPLACE "${CMAKE_MATCH_0}" "\nconst ${CMAKE_MATCH_2} = use(\"${imported}\");"
      text "${text}")
  endwhile()
  string(REGEX MATCHALL "${export_pattern}" exports "${text}")
  list(TRANSFORM exports REPLACE ".* " "")
  list(JOIN exports ", " exports)
  string(REGEX REPLACE "${export_pattern}" "\n\\1 \\2" text "${text}")
  if(text MATCHES "\n(import|export)[ {*]|</script|<!--")
    message(FATAL_ERROR "${name} cannot go into the page, because of '${CMAKE_MATCH_0}'")
  endif()
  string(APPEND script "definitions[\"${name}\"] = () => {\n${text}return { ${exports} };\n};\n")
endforeach()
string(APPEND script "use(\"main.js\");\n")

set(style "")
foreach(name theme layout widgets charts)
  file(READ "${SOURCE}/styles/${name}.css" text)
  string(APPEND style "${text}")
endforeach()

string(SHA256 hash "${script}")
file(WRITE "${OUT}/script.js" "${script}")
file(WRITE "${OUT}/script.sha256" "${hash}")
file(WRITE "${OUT}/style.css" "${style}")
