/* Makes each kind of hooked call for the first time while another thread is in the loader.
 *
 *   beside_the_loader list            That thread is in a callback of dl_iterate_phdr.
 *   beside_the_loader load LIBRARY    It is in a constructor, within dlopen.
 *   beside_the_loader churn LIBRARY   It loads and unloads without end.
 */
#define _GNU_SOURCE
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <link.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char* mode;
static atomic_int is_inside, is_done;

static int Is(const char* name) { return strcmp(mode, name) == 0; }

void Hold(void) {
  is_inside = 1;
  for (int waits = 0; !Is("churn") && !is_done; ++waits) {
    if (waits == 20000) _exit(3); /* The other thread is stuck. */
    usleep(1000);
  }
}

static int Visit(struct dl_phdr_info* info, size_t size, void* data) {
  (void)info, (void)size, (void)data;
  Hold();
  return 1;
}

static void* OccupyLoader(void* library) {
  if (Is("list")) dl_iterate_phdr(Visit, NULL);
  while (!is_done) dlclose(dlopen(library, RTLD_NOW | RTLD_GLOBAL));
  return NULL;
}

static void* DoNothing(void* argument) { return argument; }

/* Each use is a new call site, which the shim has to look up. */
#define ONCE cuMemAlloc(&block, 1 << 20), cuMemFree(block);
#define FOUR(calls) calls calls calls calls

static void UseManySites(void) {
  CUdeviceptr block = 0;
  FOUR(FOUR(FOUR(FOUR(ONCE))))
}

int main(int count, char** arguments) {
  mode = arguments[1];
  void* block = NULL;
  /* The runtime's double finds the driver's functions with dlopen and dlsym, as NVIDIA's does. */
  int devices = 0;
  cudaGetDeviceCount(&devices);
  pthread_t other;
  pthread_create(&other, NULL, OccupyLoader, count > 2 ? arguments[2] : NULL);
  while (!is_inside) usleep(100);

  CUcontext context = NULL;
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  nvtxRangePushA("work");
  cudaMalloc(&block, 6 << 20);
  UseManySites();
  cudaDeviceSynchronize();
  nvtxRangePop();
  CUdeviceptr too_much = 0;
  cuMemAlloc(&too_much, (size_t)1 << 50);
  if (Is("list")) {
    /* These need the loader's other locks, which no thread of the shim's may be keeping. */
    usleep(200000);
    pthread_t third;
    pthread_create(&third, NULL, DoNothing, dlsym(RTLD_DEFAULT, "puts"));
    pthread_join(third, NULL);
    if (fork() == 0) _exit(0);
    wait(NULL);
  }
  is_done = 1;
  pthread_join(other, NULL);
  puts("done");
  return 0;
}
