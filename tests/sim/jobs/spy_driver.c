// A libcuda.so.1 that exports only its version and its resolver, and prints what that is asked.
// INNER_DRIVER is the path of the driver that answers.

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define INNER(name) ((__typeof__(&name))dlsym(dlopen(INNER_DRIVER, RTLD_NOW), #name))

// The runtime of CUDA 13.2 looks for this before the resolver.
int cuDriverGetVersion(int* version) { return INNER(cuDriverGetVersion)(version); }

int cuGetProcAddress_v2(const char* name, void** function, int version, uint64_t flags,
                        int* status) {
  fprintf(stderr, "asked\t%s\t%d\t%d\n", name, version, (int)flags);
  const int result = INNER(cuGetProcAddress_v2)(name, function, version, flags, status);
  if (strcmp(name, "cuGetProcAddress") == 0 && version >= 12000) *function = cuGetProcAddress_v2;
  return result;
}
