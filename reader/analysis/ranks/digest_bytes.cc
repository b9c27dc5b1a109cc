#include "reader/analysis/ranks/digest_bytes.h"

#include <algorithm>
#include <utility>

#include "reader/input/packing.h"

namespace vramshim {

VRAMSHIM_PACKED(Mark, position, time_ns, step)
VRAMSHIM_PACKED(Usage, allocated, waiting, reserved, driver, pool_cache, contexts, exports, polled)
VRAMSHIM_PACKED(CodeFrame, file, function, line, role, address, is_near, is_inlined, library,
                build_id)
VRAMSHIM_PACKED(Site, frame, library, autograd_node)
VRAMSHIM_PACKED(Caveat, kind, text)
VRAMSHIM_PACKED(Coverage, exact, caveats, full_detail_from, first_time_ns, self_checks)
VRAMSHIM_PACKED(CollectiveCall, function, communicator, number, bytes, time_ns, step, stack,
                returned, error)
VRAMSHIM_PACKED(Share, site, library, bytes)
VRAMSHIM_PACKED(DeviceDigest, index, has_allocator, at_end, peak, peak_reserved, growth,
                allocations, outside, context, holders, libraries, loaded, context_site)
VRAMSHIM_PACKED(OomDigest, mark, device, requested, usage, caught, stack)
VRAMSHIM_PACKED(StackDigest, site, frames)
VRAMSHIM_PACKED(CollectiveGrowth, function, bytes, site, step)

namespace {

void AllButInfo(auto& archive, auto& digest) {
  auto& [info, coverage, steps, driver_recorded, last_activity, allocations, allocated_after,
         step_ends, devices, ooms, stacks, collective, site, unfinished, growth] = digest;
  archive(coverage, steps, driver_recorded, last_activity, allocations, allocated_after, step_ends,
          devices, ooms, stacks, collective, site, unfinished, growth);
}

}  // namespace

std::string PackDigest(const Digest& digest) {
  Packer packer;
  AllButInfo(packer, digest);
  return std::move(packer).Take();
}

std::optional<Digest> UnpackDigest(std::string_view bytes, const ProcessInfo& info,
                                   Symbols& symbols) {
  Unpacker unpacker(bytes, &symbols);
  Digest digest{.info = &info};
  AllButInfo(unpacker, digest);
  const auto has_stack = [&](const OomDigest& oom) { return oom.stack < digest.stacks.size(); };
  if (!unpacker.done() || !std::ranges::all_of(digest.ooms, has_stack)) return std::nullopt;
  return digest;
}

}  // namespace vramshim
