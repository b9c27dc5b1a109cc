// NVTX is a set of headers, so every library has its own copy of the loader, as a hidden function.
// It is known by what it refers to: the name of a tool's entry point, which it passes to dlsym,
// and the variable InitializeInjectionNvtx2_fnptr, which a tool that is linked in has set.
#include "shim/annotations/nvtx_loader.h"

#include <cstdint>
#include <cstring>
#include <optional>

#include "shim/native/frame_rule.h"
#include "shim/native/module.h"
#include "shim/system/peek.h"

namespace vramshim::shim::annotations {
namespace {

using native::Cursor;
using native::Module;

bool HoldsEntryPointsName(const Module& module, uintptr_t address) {
  constexpr char kName[] = "InitializeInjectionNvtx2";
  const Cursor text = module.From(address).Take(sizeof kName);
  return !text.failed() &&
         std::memcmp(reinterpret_cast<const void*>(text.at()), kName, sizeof kName) == 0;
}

uintptr_t WordAt(uintptr_t address) {
  return Peek(reinterpret_cast<const uintptr_t*>(address)).value_or(0);
}

// The loader also reads NVTX's own table of functions, whose entries stand in a long row.
bool HoldsLinkedTool(const Module& module, uintptr_t address) {
  constexpr intptr_t kRow = 12;
  const auto points_at_code = [&](intptr_t word) {
    return module.IsCode(WordAt(address + (word * sizeof(void*))));
  };
  if (!points_at_code(0)) {
    // In a library, the word may only say where the variable is.
    const uintptr_t function = WordAt(WordAt(address));
    const std::optional<Module> tool = function == 0 ? std::nullopt : Module::At(function);
    return tool && tool->IsCode(function);
  }
  intptr_t before = 0;
  intptr_t after = 0;
  while (before < kRow && points_at_code(-before - 1)) ++before;
  while (after < kRow && points_at_code(after + 1)) ++after;
  return before + after < kRow;
}

}  // namespace

bool IsNvtxLoaderWithoutTool(const void* caller) {
  const auto instruction = reinterpret_cast<uintptr_t>(caller) - 1;
  const std::optional<Module> module = Module::At(instruction);
  if (!module) return false;
  // Before NVTX 3, the one loader was a library of its own.
  if (std::strstr(module->name(), "libnvToolsExt") != nullptr) return true;

  bool names_entry_point = false;
  uint32_t previous = 0;  // The last three bytes.
  for (Cursor code = native::FunctionAt(*module, instruction); code.left() >= sizeof(int32_t);
       previous = (previous << 8 | code.Byte()) & 0xffffff) {
    const int32_t operand = Cursor(code).Fixed<int32_t>();
    const uintptr_t relative = code.at() + sizeof operand + operand;
    // x86-64's lea and mov of a word from an address that counts from the next instruction.
    constexpr uint32_t kAnyRegister = 0xfbffc7;
    constexpr uint32_t kLoadAddress = 0x488d05;
    constexpr uint32_t kLoadWord = 0x488b05;
    if ((previous & kAnyRegister) == kLoadWord && HoldsLinkedTool(*module, relative)) return false;
    if ((previous & kAnyRegister) == kLoadAddress) {
      names_entry_point |= HoldsEntryPointsName(*module, relative);
    } else if (module->bias() == 0) {  // A program at a fixed address.
      names_entry_point |= HoldsEntryPointsName(*module, static_cast<uint32_t>(operand));
    }
  }
  return names_entry_point;
}

}  // namespace vramshim::shim::annotations
