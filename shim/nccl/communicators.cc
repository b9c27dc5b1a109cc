#include "shim/nccl/communicators.h"

#include "common/text.h"
#include "recorder/fact_names.h"
#include "recorder/writer.h"
#include "shim/cuda/devices.h"
#include "shim/cuda/guarded.h"
#include "shim/cuda/keyed_table.h"
#include "shim/origin.h"
#include "shim/system/loaded_object.h"

namespace vramshim::shim::nccl {
namespace {

using cuda::Call;
using cuda::KeyOf;

constinit cuda::Guarded<cuda::KeyedTable<Communicator>> communicators;

// Of the NCCL that serves the call: a process can hold several.
template <typename Function>
Function FindBeside(const Call& call, const char* name) {
  const std::optional<LoadedObject> library = LoadedObject::At(call.function);
  return library ? reinterpret_cast<Function>(library->Find(name).address) : nullptr;
}

uint64_t Ask(const Call& call, const char* name, Comm comm) {
  const auto ask = FindBeside<Question>(call, name);
  int answer = -1;
  return ask != nullptr && ask(comm, &answer) == 0 && answer >= 0 ? answer : format::kUnknown;
}

void DescribeLibrary(const Call& call) {
  recorder::WriteFact(fact::kLayer, "collectives", fact::kLayerOn);
  const auto get_version = FindBeside<int (*)(int*)>(call, "ncclGetVersion");
  int code = 0;
  if (get_version == nullptr || get_version(&code) != 0) return;
  const int major = code < 10'000 ? 1000 : 10'000;  // The numbering changed in 2.9.
  const Text version = Join({Decimal(code / major).view(), ".", Decimal(code % major / 100).view(),
                             ".", Decimal(code % 100).view()});
  recorder::WriteFact(fact::kVersion, "nccl", version.view());
}

}  // namespace

Communicator AddCommunicator(const Call& call, Comm comm) {
  DescribeLibrary(call);
  const Communicator added{
      cuda::DeviceNumber(static_cast<CUdevice>(Ask(call, "ncclCommCuDevice", comm)))};
  recorder::Write(CaptureOrigin(added.device),
                  format::Communicator{KeyOf(comm), Ask(call, "ncclCommCount", comm),
                                       Ask(call, "ncclCommUserRank", comm)});
  communicators.Lock()->Put(KeyOf(comm), added);
  return added;
}

Communicator UseCommunicator(const Call& call, Comm comm) {
  if (communicators.Lock()->Find(KeyOf(comm)) == nullptr) AddCommunicator(call, comm);
  const auto table = communicators.Lock();
  Communicator* const known = table->Find(KeyOf(comm));
  if (known == nullptr) return {format::kNoDevice, 0};
  ++known->calls;
  return *known;
}

void RemoveCommunicator(Comm comm) {
  recorder::Origin origin = CaptureOrigin(format::kNoDevice);
  const auto table = communicators.Lock();
  const Communicator* const known = table->Find(KeyOf(comm));
  if (known == nullptr) return;
  origin.device = known->device;
  recorder::Write(origin, format::Communicator{.handle = KeyOf(comm), .ranks = 0});
  table->Erase(KeyOf(comm));
}

}  // namespace vramshim::shim::nccl
