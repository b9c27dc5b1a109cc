# Only scripts/package asks for it.
add_executable(wheel_launcher EXCLUDE_FROM_ALL wheel_launcher.c)
target_link_options(wheel_launcher PRIVATE -s)
vramshim_remove_rpath(wheel_launcher)
