// driver_script ROUTE COMMAND...: calls the driver by one of the routes that programs take, and
// prints each result. Sizes and offsets are in MiB.
#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <thread>
#include <vector>

#include "tests/cuda/programs/script.h"

#undef cuGetProcAddress
extern "C" {
CUresult cuGetProcAddress(const char* name, void** out, int version, cuuint64_t flags);
CUresult cuCtxCreate_v2(CUcontext* out, unsigned flags, CUdevice device);
CUresult cuCtxCreate_v3(CUcontext* out, void* affinities, int count, unsigned flags, CUdevice);
}
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace vramshim::testing {
namespace {

std::string route;

template <typename Function>
Function Find(Function linked, const std::string& symbol, int version) {
  if (route == "linked") return linked;
  if (route == "default") return reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, symbol.c_str()));
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (route == "dlsym") return reinterpret_cast<Function>(dlsym(driver, symbol.c_str()));

  const std::string name = symbol.substr(0, symbol.find('_'));
  void* found = nullptr;
  if (route == "resolver") {
    cuGetProcAddress(name.c_str(), &found, version, 0);
  } else if (route == "resolver_v2") {
    const auto resolve =
        reinterpret_cast<decltype(&cuGetProcAddress_v2)>(dlsym(driver, "cuGetProcAddress_v2"));
    resolve(name.c_str(), &found, version, 0, nullptr);
  } else {
    // As cuda.h's own macro asks: at a later version than the function's, and for per-thread
    // streams.
    cuGetProcAddress_v2(name.c_str(), &found, version + 10,
                        CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, nullptr);
  }
  return reinterpret_cast<Function>(found);
}

#define FIND(symbol, version) Find(&(symbol), #symbol, version)

// Also says what became of an errno and a dlerror that were pending.
template <typename Function, typename... Args>
std::string Call(Function function, Args... args) {
  dlopen("/nonexistent/library.so", RTLD_NOW);
  errno = EDOM;
  const CUresult result = function(args...);
  const int errno_after = errno;
  return std::to_string(result) + " errno=" + std::to_string(errno_after) +
         (dlerror() != nullptr ? " dlerror kept" : " dlerror lost");
}

// Each thread keeps only its last block, so addresses pass from thread to thread.
std::string Churn(int thread_count, int rounds) {
  const auto allocate = FIND(cuMemAlloc_v2, 3020);
  const auto release = FIND(cuMemFree_v2, 3020);
  CUcontext context = nullptr;
  cuCtxGetCurrent(&context);
  std::atomic<int> failures = 0;
  std::vector<std::thread> threads;
  for (int i = 0; i < thread_count; ++i) {
    threads.emplace_back([&, i] {
      cuCtxSetCurrent(context);
      CUdeviceptr address = 0;
      for (int round = 0; round < rounds; ++round) {
        failures += release(address) != CUDA_SUCCESS;
        std::this_thread::yield();
        failures += allocate(&address, kMebibyte + (size_t{512} * i)) != CUDA_SUCCESS;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  return std::to_string(failures);
}

std::string FreeInChild(CUdeviceptr address) {
  const pid_t child = fork();
  if (child == 0) {
    FIND(cuMemFree_v2, 3020)(address);
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return std::to_string(status);
}

std::map<std::string, CUcontext> contexts;
std::map<std::string, CUdeviceptr> pointers;
std::map<std::string, CUmemGenericAllocationHandle> handles;
CUdeviceptr range = 0;
CUstream stream = nullptr;
CUgraph graph = nullptr;

Commands ContextCommands() {
  return {
      {"retain",
       [](Words& words) {
         CUcontext context = nullptr;
         std::string result = Call(FIND(cuDevicePrimaryCtxRetain, 7000), &context, words.Number());
         cuCtxSetCurrent(context);
         return result;
       }},
      {"release",
       [](Words& words) {
         return Call(FIND(cuDevicePrimaryCtxRelease_v2, 11000), words.Number());
       }},
      {"reset",
       [](Words& words) { return Call(FIND(cuDevicePrimaryCtxReset_v2, 11000), words.Number()); }},
      {"context",
       [](Words& words) {
         CUcontext* const out = &contexts[words.Text()];
         const CUdevice device = words.Number();
         const std::string abi = words.Text();
         if (abi == "v2") return Call(FIND(cuCtxCreate_v2, 3020), out, 0, device);
         if (abi == "v3") return Call(FIND(cuCtxCreate_v3, 11040), out, nullptr, 0, 0, device);
         return Call(FIND(cuCtxCreate_v4, 12050), out, nullptr, 0, device);
       }},
      {"destroy",
       [](Words& words) { return Call(FIND(cuCtxDestroy_v2, 4000), contexts[words.Text()]); }},
      {"detach",
       [](Words& words) { return Call(FIND(cuCtxDetach, 2000), contexts[words.Text()]); }},
      {"mark", [](Words&) { return Call(FIND(cuCtxSetLimit, 3010), CU_LIMIT_STACK_SIZE, 1024); }},
      {"wait", [](Words&) { return Call(FIND(cuStreamSynchronize, 2000), nullptr); }},
      {"load",
       [](Words&) {
         CUmodule module = nullptr;
         return Call(FIND(cuModuleLoadData, 2000), &module, "code");
       }},
      {"launch",
       [](Words&) {
         CUgraphExec executable = nullptr;
         cuGraphInstantiateWithFlags(&executable, graph, 0);
         return Call(FIND(cuGraphLaunch, 10000), executable, nullptr);
       }},
      {"capture",
       [](Words&) {
         cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
         return Call(FIND(cuStreamBeginCapture_v2, 10010), stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
       }},
      {"end_capture", [](Words&) { return Call(FIND(cuStreamEndCapture, 10000), stream, &graph); }},
  };
}

std::string LoadCode(Words& words) {
  const std::string form = words.Text();
  const std::string code = words.Text();
  const char* const image = code.c_str();
  CUmodule module = nullptr;
  CUlibrary library = nullptr;
  if (form == "cuModuleLoad") return Call(FIND(cuModuleLoad, 2000), &module, image);
  if (form == "cuModuleLoadFatBinary") {
    return Call(FIND(cuModuleLoadFatBinary, 2000), &module, image);
  }
  if (form == "cuModuleLoadDataEx") {
    return Call(FIND(cuModuleLoadDataEx, 2010), &module, image, 0, nullptr, nullptr);
  }
  const auto load = [&](auto function) {
    return Call(function, &library, image, nullptr, nullptr, 0, nullptr, nullptr, 0);
  };
  return form == "cuLibraryLoadData" ? load(FIND(cuLibraryLoadData, 12000))
                                     : load(FIND(cuLibraryLoadFromFile, 12000));
}

Commands GreenCommands() {
  static CUgreenCtx green = nullptr;
  return {
      {"green",
       [](Words& words) {
         return Call(FIND(cuGreenCtxCreate, 12040), &green, nullptr, words.Number(), 0);
       }},
      {"destroy_green", [](Words&) { return Call(FIND(cuGreenCtxDestroy, 12040), green); }},
  };
}

Commands LinearCommands() {
  return {
      {"alloc",
       [](Words& words) {
         CUdeviceptr* const out = &pointers[words.Text()];
         return Call(FIND(cuMemAlloc_v2, 3020), out, words.Mebibytes());
       }},
      {"free", [](Words& words) { return Call(FIND(cuMemFree_v2, 3020), pointers[words.Text()]); }},
      {"alloc_async",
       [](Words& words) {
         CUdeviceptr* const out = &pointers[words.Text()];
         return Call(FIND(cuMemAllocAsync, 11020), out, words.Mebibytes(), nullptr);
       }},
      {"alloc_captured",
       [](Words& words) {
         CUdeviceptr* const out = &pointers[words.Text()];
         return Call(FIND(cuMemAllocAsync, 11020), out, words.Mebibytes(), stream);
       }},
      {"pin",
       [](Words& words) {
         void* memory = nullptr;
         return Call(FIND(cuMemHostAlloc, 2020), &memory, words.Mebibytes(), 0);
       }},
      {"export",
       [](Words& words) {
         CUipcMemHandle handle;
         return Call(FIND(cuIpcGetMemHandle, 4010), &handle, pointers[words.Text()]);
       }},
      {"free_in_child", [](Words& words) { return FreeInChild(pointers[words.Text()]); }},
      {"churn",
       [](Words& words) {
         const int thread_count = words.Number();
         return Churn(thread_count, words.Number());
       }},
  };
}

Commands VirtualCommands() {
  return {
      {"create",
       [](Words& words) {
         CUmemGenericAllocationHandle* const out = &handles[words.Text()];
         const size_t size = words.Mebibytes();
         const std::string place = words.Text();
         CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED};
         properties.location.type =
             place == "host" ? CU_MEM_LOCATION_TYPE_HOST_NUMA : CU_MEM_LOCATION_TYPE_DEVICE;
         properties.location.id = place == "host" ? 0 : std::stoi(place);
         return Call(FIND(cuMemCreate, 10020), out, size, &properties, 0);
       }},
      {"drop", [](Words& words) { return Call(FIND(cuMemRelease, 10020), handles[words.Text()]); }},
      {"hold",
       [](Words& words) {
         CUmemGenericAllocationHandle* const out = &handles[words.Text()];
         return Call(FIND(cuMemRetainAllocationHandle, 11000), out,
                     reinterpret_cast<void*>(range + words.Mebibytes()));
       }},
      {"map",
       [](Words& words) {
         const CUmemGenericAllocationHandle handle = handles[words.Text()];
         const CUdeviceptr address = range + words.Mebibytes();
         return Call(FIND(cuMemMap, 10020), address, words.Mebibytes(), 0, handle, 0);
       }},
      {"unmap",
       [](Words& words) {
         const CUdeviceptr address = range + words.Mebibytes();
         return Call(FIND(cuMemUnmap, 10020), address, words.Mebibytes());
       }},
  };
}

int Main(char** arguments) {
  route = arguments[1];
  cuInit(0);
  cuMemAddressReserve(&range, 4096 * kMebibyte, 0, 0, 0);
  Commands commands = ContextCommands();
  commands.emplace("code", LoadCode);
  commands.merge(GreenCommands());
  commands.merge(LinearCommands());
  commands.merge(VirtualCommands());
  return RunScript(commands, arguments + 2);
}

}  // namespace
}  // namespace vramshim::testing

int main(int, char** arguments) { return vramshim::testing::Main(arguments); }
