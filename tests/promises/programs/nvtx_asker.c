/* Asks in the usual ways whether there is an NVTX tool. With an argument, it has one linked in. */
#include <cuda.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>

static int LinkedTool(NvtxGetExportTableFunc_t get_table) {
  (void)get_table;
  puts("the linked tool was started");
  return 0;
}

static void AllocateIn(nvtxDomainHandle_t domain, const char* name) {
  nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  event.messageType = NVTX_MESSAGE_TYPE_ASCII;
  event.message.ascii = name;
  CUdeviceptr block = 0;
  nvtxDomainRangePushEx(domain, &event);
  cuMemAlloc(&block, 1 << 20);
  nvtxDomainRangePop(domain);
}

int main(int count, char** arguments) {
  (void)arguments;
  if (count > 1) InitializeInjectionNvtx2_fnptr = LinkedTool;
  printf("variable: %d\n", getenv("NVTX_INJECTION64_PATH") != NULL);
  CUcontext context = NULL;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  printf("depth: %d\n", nvtxRangePushA("outer"));
  AllocateIn(NULL, "default");
  nvtxDomainHandle_t domain = nvtxDomainCreateA("TSL");
  printf("domain: %d\n", domain != NULL);
  printf("string: %d\n", nvtxDomainRegisterStringA(domain, "name") != NULL);
  AllocateIn(domain, "library");
  nvtxRangePop();
  nvtxMarkA("vramshim:step");
  return 0;
}
