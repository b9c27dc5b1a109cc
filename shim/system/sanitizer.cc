// AddressSanitizer stops a program whose first library is not its own runtime, unless told
// otherwise. A program's own definition of this function still wins, as does ASAN_OPTIONS.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}
