/* Three steps of a solver without a framework. The argument is "header", "nvtx" or "bare". */
#include <cuda.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <string.h>
#include <vramshim.h>

static CUdeviceptr Allocate(size_t mebibytes) {
  CUdeviceptr pointer = 0;
  cuMemAlloc(&pointer, mebibytes << 20);
  return pointer;
}

static void Solve(void) {
  const CUdeviceptr scratch = Allocate(8);
  Allocate(2);
  cuMemFree(scratch);
}

static void StepWithHeader(int step) {
  vramshim_phase_push("solve");
  Solve();
  for (int depth = 0; depth < 100; ++depth) vramshim_module_push(NULL);
  for (int depth = 0; depth < 101; ++depth) vramshim_module_pop();
  vramshim_phase_pop();
  vramshim_value("residual", 1.0 / (1 << step));
  vramshim_step();
}

static void StepWithNvtx(int step) {
  nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(NULL, "solve");
  nvtxRangeId_t range = 0;
  if (step == 0) nvtxDomainRangePushEx(NULL, &event);
  if (step == 1) nvtxRangePushW(L"solve");
  if (step == 2) range = nvtxRangeStartA("solve");
  nvtxDomainHandle_t library = nvtxDomainCreateA("a library");
  nvtxDomainRangePushEx(library, &event);
  Solve();
  nvtxDomainRangePop(library);
  if (step == 2) {
    nvtxRangeEnd(range);
  } else {
    printf("%d\n", step == 0 ? nvtxDomainRangePop(NULL) : nvtxRangePop());
  }
  event.messageType = NVTX_MESSAGE_TYPE_ASCII;
  event.message.ascii = "residual";
  event.payloadType = NVTX_PAYLOAD_TYPE_DOUBLE;
  event.payload.dValue = 1.0 / (1 << step);
  nvtxMarkEx(&event);
  nvtxMarkA("vramshim:step");
}

int main(int count, char** arguments) {
  const int uses_header = count > 1 && strcmp(arguments[1], "header") == 0;
  const int uses_nvtx = count > 1 && strcmp(arguments[1], "nvtx") == 0;
  if (uses_header) vramshim_phase_push("run"); /* Before there is a recording. */
  if (uses_nvtx) nvtxRangePushA("run");
  CUcontext context = NULL;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  Allocate(16);
  const volatile int steps = 3; /* Or the loop is unrolled, and has three stacks. */
  for (int step = 0; step < steps; ++step) {
    if (uses_header) {
      StepWithHeader(step);
    } else if (uses_nvtx) {
      StepWithNvtx(step);
    } else {
      Solve();
    }
  }
  if (uses_nvtx) nvtxMarkA("done");
  if (uses_header) {
    const char* const folder = vramshim_flush();
    printf("%d %d %d %s\n", vramshim_is_active(), vramshim_mark("done") != 0,
           (int)vramshim_allocated_bytes(0), folder != NULL ? folder : "nowhere");
  }
  return 0;
}
