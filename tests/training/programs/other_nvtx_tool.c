/* Stands in for a profiler that NVTX_INJECTION64_PATH names. */
#include <stdio.h>

int InitializeInjectionNvtx2(void* get_table) {
  (void)get_table;
  puts("the other tool was injected");
  return 0;
}
