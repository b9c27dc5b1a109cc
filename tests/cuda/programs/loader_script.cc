// loader_script COMMAND...: a program that links no CUDA, and loads libraries as Python does.
#include <dlfcn.h>

#include <cstdint>

#include "tests/cuda/programs/module_of.h"
#include "tests/cuda/programs/script.h"

namespace vramshim::testing {
namespace {

std::map<std::string, void*> libraries;
std::map<std::string, void*> pointers;

template <typename Result, typename... Args>
Result Call(const std::string& library, const char* symbol, Args... args) {
  return reinterpret_cast<Result (*)(Args...)>(dlsym(libraries.at(library), symbol))(args...);
}

std::string Load(Words& words) {
  void*& library = libraries[words.Text()];
  const std::map<std::string, int> modes = {
      {"local", RTLD_LOCAL}, {"global", RTLD_GLOBAL}, {"deep", RTLD_DEEPBIND}};
  const int mode = modes.at(words.Text());
  library = dlopen(words.Rest().c_str(), RTLD_NOW | mode);
  return library != nullptr ? "loaded" : dlerror();
}

// "symbol CALLER HANDLE NAME", where the caller is "main" or a plugin.
std::string Symbol(Words& words) {
  const std::string caller = words.Text();
  void* const handle = libraries.at(words.Text());
  const std::string name = words.Text();
  void* found = nullptr;
  if (caller == "main") {
    found = dlsym(handle, name.c_str());
  } else {
    Call<void>(caller, "PluginLookUp", handle, name.c_str(), &found);
  }
  return std::string(ModuleOf(found)) + (dlerror() != nullptr ? " with dlerror" : "");
}

std::string Resolve(Words& words) {
  const std::string driver = words.Text();
  const std::string name = words.Text();
  void* found = nullptr;
  Call<int>(driver, "cuGetProcAddress_v2", name.c_str(), &found, words.Number(), uint64_t{0},
            nullptr);
  return ModuleOf(found);
}

std::string Allocate(Words& words) {
  const std::string plugin = words.Text();
  void** const out = &pointers[words.Text()];
  return std::to_string(Call<int>(plugin, "PluginAllocate", out, words.Mebibytes()));
}

std::string Free(Words& words) {
  const std::string plugin = words.Text();
  return std::to_string(Call<int>(plugin, "PluginFree", pointers[words.Text()]));
}

std::string Retain(Words& words) {
  void* context = nullptr;
  return std::to_string(Call<int>(words.Text(), "cuDevicePrimaryCtxRetain", &context, 0));
}

// "start LIBRARY FUNCTION": one that makes a handle, or otherwise wakes the library's runtime.
std::string Start(Words& words) {
  const std::string library = words.Text();
  uint64_t out[32] = {};
  return std::to_string(Call<int>(library, words.Text().c_str(), &out[0], kMebibyte));
}

int Main(char** arguments) {
  libraries = {{"default", RTLD_DEFAULT}, {"next", RTLD_NEXT}, {"main", dlopen(nullptr, RTLD_NOW)}};
  const auto plugin_call = [](const char* symbol) {
    return [symbol](Words& words) { return std::to_string(Call<int>(words.Text(), symbol)); };
  };
  return RunScript({{"load", Load},
                    {"symbol", Symbol},
                    {"resolve", Resolve},
                    {"retain", Retain},
                    {"start", Start},
                    {"malloc", Allocate},
                    {"free", Free},
                    {"reset", plugin_call("PluginReset")},
                    {"last_error", plugin_call("PluginLastError")}},
                   arguments + 1);
}

}  // namespace
}  // namespace vramshim::testing

int main(int, char** arguments) { return vramshim::testing::Main(arguments); }
