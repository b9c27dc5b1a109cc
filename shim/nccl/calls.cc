#include "shim/nccl/calls.h"

#include <cstdint>
#include <iterator>
#include <string_view>

#include "recorder/writer.h"
#include "shim/cuda/devices.h"
#include "shim/nccl/communicators.h"
#include "shim/origin.h"
#include "shim/torch/autograd.h"
#include "shim/torch/scopes.h"

namespace vramshim::shim::nccl {
namespace {

// What the thread has begun and not yet ended.
struct Work {
  Comm comm;  // Null if there is none.
  uint64_t number;
  uint64_t start_ns;
  const char* group_name;  // That of the open group's calls, as long as they have the same.
  uint32_t group_depth;
  uint8_t device;
};
constinit thread_local Work work = {};

constexpr char kMixedGroup[] = "ncclGroupEnd";

void Enter(std::string_view name) {
  if (!recorder::Active()) return;
  torch::FollowGraphTask();
  torch::OpenScope(&work, name, format::ScopeSource::kCollective);
}

// `call.name` is a literal.
void EnterAsPartOfGroup(const Call& call) {
  if (work.group_depth > 0) {
    const bool is_alike = work.group_name == nullptr || work.group_name == call.name;
    work.group_name = is_alike ? call.name.data() : kMixedGroup;
  }
  Enter(call.name);
}

void Leave() { torch::CloseScope(&work); }

bool IsError(int result) { return result != 0 && result != kInProgress; }

void EndWork(recorder::Origin origin, int result) {
  if (work.comm == nullptr) return;
  origin.device = work.device;
  recorder::Write(origin,
                  format::CollectiveEnd{cuda::KeyOf(work.comm), work.number,
                                        recorder::internal::Now() - work.start_ns,
                                        static_cast<uint64_t>(IsError(result) ? result : 0)});
  work.comm = nullptr;
}

uint64_t BytesOf(size_t count, int type) {
  const bool is_known = static_cast<size_t>(type) < std::size(kElementSizes);
  return is_known ? count * kElementSizes[type] : format::kUnknown;
}

}  // namespace

PendingCreation CreateAll(const Call& call, Comm* out, int count) {
  // NCCL is about to make a context, and a rank that hangs here should leave a recording.
  cuda::RecordUseOf(cuda::CurrentDevice());
  EnterAsPartOfGroup(call);
  return {{out, out != nullptr && count > 0 ? static_cast<size_t>(count) : 0}};
}

void PendingCreation::Finish(const Call& call) const {
  if (call.succeeded() && work.group_depth == 0 && recorder::Active()) {
    for (const Comm comm : made) {
      if (comm != nullptr) AddCommunicator(call, comm);
    }
  }
  Leave();
}

// Recorded first, since another thread may be given the same handle before the call returns.
PendingDestruction Destroy(const Call& call, Comm comm) {
  EnterAsPartOfGroup(call);
  if (recorder::Active()) RemoveCommunicator(comm);
  return {};
}

void PendingDestruction::Finish(const Call& /*call*/) { Leave(); }

PendingWork OneBuffer(const Call& call, const void* /*buffer*/, size_t count, int type,
                      int /*peer*/, Comm comm) {
  if (comm == nullptr || !recorder::Active()) return {};
  EndWork({}, 0);  // The call before this one in its group.
  EnterAsPartOfGroup(call);
  const Communicator used = UseCommunicator(call, comm);
  recorder::Write(CaptureOrigin(used.device),
                  format::Collective{cuda::KeyOf(comm), BytesOf(count, type), used.calls});
  work.comm = comm;
  work.number = used.calls;
  work.device = used.device;
  work.start_ns = recorder::internal::Now();
  return {};
}

void PendingWork::Finish(const Call& call) {
  if (work.group_depth == 0 || IsError(call.result)) {
    EndWork(torch::CapturePhase(work.device), call.result);
  }
  Leave();
}

void StartGroup(const Call& call) {
  if (call.succeeded()) ++work.group_depth;
}

PendingWork EndGroup(const Call& /*call*/) {
  if (work.group_depth > 0 && --work.group_depth == 0 && work.group_name != nullptr) {
    Enter(work.group_name);
    work.group_name = nullptr;
  }
  return {};
}

}  // namespace vramshim::shim::nccl
