#include "shim/native/module_definition.h"

#include <sys/stat.h>

#include <charconv>
#include <string_view>

#include "common/probe/lines.h"
#include "common/text.h"
#include "recorder/definitions.h"
#include "recorder/file_stamp.h"

namespace vramshim::shim::native {
namespace {

constexpr std::string_view kDeleted = " (deleted)";
constexpr size_t kMaxBuildIdBytes = 64;

// The kernel's name for the file that is mapped at an address, or empty. It is absolute, whichever
// folder the job has moved to, and says whether the file has been replaced since.
std::string_view MappedFile(probe::Lines& maps, uintptr_t address) {
  for (std::string_view line; maps.Next(line);) {
    uintptr_t start = 0;
    uintptr_t end = 0;
    const char* const dash = std::from_chars(line.begin(), line.end(), start, 16).ptr;
    if (dash != line.end()) std::from_chars(dash + 1, line.end(), end, 16);
    if (address >= start && address < end) return Slice(line, line.find('/'));
  }
  return {};
}

format::Id InternHex(Cursor bytes) {
  char digits[kMaxBuildIdBytes * 2];
  size_t size = 0;
  while (bytes.left() > 0 && size < sizeof digits) {
    const uint8_t byte = bytes.Byte();
    for (const int half : {byte >> 4, byte & 15}) digits[size++] = "0123456789abcdef"[half];
  }
  return recorder::InternString({digits, size});
}

[[gnu::noinline]] void AskKernel(const Module& module, format::Module& fields) {
  probe::Lines maps("/proc/self/maps");
  std::string_view path = MappedFile(maps, module.start());
  const bool is_there = !path.empty() && !path.ends_with(kDeleted);
  if (path.ends_with(kDeleted)) path.remove_suffix(kDeleted.size());
  if (fields.path == 0) fields.path = recorder::InternString(path.empty() ? module.name() : path);
  if (struct stat status; fields.build_id == 0 && is_there && stat(path.data(), &status) == 0) {
    fields.build_id = recorder::InternString(format::StampOf(status).data());
  }
}

}  // namespace

format::Id DefineModule(const Module& module) {
  if (const format::Id known = recorder::Lookup(module.key()); known != 0) return known;
  format::Module fields{};
  if (*module.name() == '/') fields.path = recorder::InternString(module.name());
  if (module.build_id().left() > 0) fields.build_id = InternHex(module.build_id());
  if (fields.path == 0 || fields.build_id == 0) AskKernel(module, fields);
  const format::Id id = fields.path == 0 ? 0 : recorder::Intern(fields);
  if (id != 0) recorder::Remember(module.key(), id);
  return id;
}

}  // namespace vramshim::shim::native
