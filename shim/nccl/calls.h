// Handlers (see shim/cuda/call.h) for NCCL. Each call runs in a scope of its name, which ties the
// memory that it takes to it.
#pragma once

#include <cstddef>
#include <span>

#include "shim/cuda/call.h"
#include "shim/nccl/api.h"

namespace vramshim::shim::nccl {

using cuda::Call;

struct PendingCreation {
  std::span<Comm> made;
  void Finish(const Call& call) const;
};
PendingCreation CreateAll(const Call& call, Comm* out, int count);
inline PendingCreation Create(const Call& call, Comm* out) { return CreateAll(call, out, 1); }
inline PendingCreation CreateBySplit(const Call& call, Comm, int, int, Comm* out) {
  return Create(call, out);
}
inline PendingCreation CreateByShrink(const Call& call, Comm, int*, int, Comm* out) {
  return Create(call, out);
}
inline PendingCreation CreateByGrow(const Call& call, Comm, int, const void*, int, Comm* out) {
  return Create(call, out);
}

struct PendingDestruction {
  static void Finish(const Call& call);
};
PendingDestruction Destroy(const Call& call, Comm comm);

struct PendingWork {
  static void Finish(const Call& call);
};
PendingWork OneBuffer(const Call& call, const void* buffer, size_t count, int type, int peer,
                      Comm comm);
inline PendingWork TwoBuffersPlain(const Call& call, const void* from, void*, size_t count,
                                   int type, Comm comm) {
  return OneBuffer(call, from, count, type, 0, comm);
}
inline PendingWork TwoBuffersWithOption(const Call& call, const void* from, void*, size_t count,
                                        int type, int, Comm comm) {
  return OneBuffer(call, from, count, type, 0, comm);
}
inline PendingWork TwoBuffersWithOptions(const Call& call, const void* from, void*, size_t count,
                                         int type, int, int, Comm comm) {
  return OneBuffer(call, from, count, type, 0, comm);
}

// In a group, calls only queue their work. It is the group's end that allocates, and that hangs.
// So that runs in the scope of its calls, and the last of them ends only when it returns.
void StartGroup(const Call& call);
PendingWork EndGroup(const Call& call);

}  // namespace vramshim::shim::nccl
