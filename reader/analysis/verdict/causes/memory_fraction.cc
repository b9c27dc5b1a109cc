#include "absl/strings/str_cat.h"
#include "reader/analysis/units.h"
#include "reader/analysis/verdict/scene.h"

namespace vramshim {

std::optional<Claim> ClaimMemoryFraction(const Scene& scene) {
  const std::optional<uint64_t> cap = scene.binding_cap();
  if (!cap || scene.free() < scene.needed()) return {};
  const uint64_t wanted = scene.failure.usage.reserved + scene.needed();
  return Claim{{.kind = "memory_fraction",
                .bytes = scene.free(),
                .site = scene.oom.site,
                .text = absl::StrCat("The allocator is capped at ", FormatSize(*cap),
                                     " and needed ", FormatSize(wanted), ". The GPU still had ",
                                     FormatSize(scene.free().value_or(0)), " free."),
                .evidence = {{"cap_bytes", cap}, {"wanted_bytes", wanted}},
                .advice = "Raise or remove the cap: set_per_process_memory_fraction(), or "
                          "per_process_memory_fraction in the allocator's settings."},
               "the allocator's cap was reached, not the GPU's limit",
               Standing::kImmediate};
}

}  // namespace vramshim
