add_library(unknown_bfc SHARED programs/unknown_bfc.cc)
# So that its own calls go through the loader, as TensorFlow's do.
target_compile_options(unknown_bfc PRIVATE -O0)
