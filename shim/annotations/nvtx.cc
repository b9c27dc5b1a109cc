// NVTX's ranges and marks. Only the default domain counts: the others are libraries' own.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <type_traits>

#include "shim/annotations/annotations.h"
#include "shim/system/settings.h"
#include "shim/torch/autograd.h"
#include "shim/torch/scopes.h"

namespace vramshim::shim::annotations {
namespace {

using Attributes = const nvtxEventAttributes_t*;
using format::ScopeSource;

// No address is as high, so these keys are no other scope's.
constinit std::atomic<nvtxRangeId_t> next_range = uint64_t{1} << 63;
constinit char other_domain = 0;

// A name in any of NVTX's forms. Wide characters beyond ASCII become question marks.
class Name {
 public:
  explicit Name(const char* text) : view_(text != nullptr ? text : "") {}
  explicit Name(const wchar_t* text) { Narrow(text); }
  explicit Name(Attributes attributes) {
    if (attributes == nullptr) return;
    if (attributes->messageType == NVTX_MESSAGE_TYPE_UNICODE) {
      Narrow(attributes->message.unicode);
    } else if (attributes->messageType != NVTX_MESSAGE_UNKNOWN &&
               attributes->messageType <= NVTX_MESSAGE_TYPE_REGISTERED &&
               attributes->message.ascii != nullptr) {
      view_ = attributes->message.ascii;  // The handle of a registered string is its copy.
    }
  }
  Name(const Name&) = delete;
  Name& operator=(const Name&) = delete;

  std::string_view view() const { return view_; }

 private:
  void Narrow(const wchar_t* text) {
    size_t size = 0;
    for (; text != nullptr && text[size] != 0 && size < sizeof(narrow_); ++size) {
      narrow_[size] = text[size] > 0 && text[size] < 0x80 ? static_cast<char>(text[size]) : '?';
    }
    view_ = {narrow_, size};
  }

  std::string_view view_ = "";
  char narrow_[256];
};

std::optional<double> PayloadOf(Attributes attributes) {
  switch (attributes != nullptr ? attributes->payloadType : NVTX_PAYLOAD_UNKNOWN) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64:
      return static_cast<double>(attributes->payload.ullValue);
    case NVTX_PAYLOAD_TYPE_INT64:
      return static_cast<double>(attributes->payload.llValue);
    case NVTX_PAYLOAD_TYPE_DOUBLE:
      return attributes->payload.dValue;
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32:
      return attributes->payload.uiValue;
    case NVTX_PAYLOAD_TYPE_INT32:
      return attributes->payload.iValue;
    case NVTX_PAYLOAD_TYPE_FLOAT:
      return attributes->payload.fValue;
    default:
      return std::nullopt;
  }
}

// torch.autograd.profiler.emit_nvtx makes a range of a new name for every operator call.
bool IsPhase(std::string_view name) {
  return name.find(", op_id = ") == name.npos && name.find(", seq = ") == name.npos &&
         !ObeyCommand(name);
}

template <typename Text>
void Mark(Text text) {
  const Name name(text);
  if (!ObeyCommand(name.view())) WriteMark(name.view());
}

void MarkWithPayload(Attributes attributes) {
  if (const std::optional<double> value = PayloadOf(attributes)) {
    WriteValue(Name(attributes).view(), *value);
  } else {
    Mark(attributes);
  }
}

// Pushes and pops return what they do with no tool.
template <typename Text>
int PushRange(Text text) {
  const Name name(text);
  if (IsPhase(name.view())) {
    Push(Channel::kNvtx, name.view(), ScopeSource::kUser);
  } else {
    PushNothing(Channel::kNvtx);
  }
  return NVTX_NO_PUSH_POP_TRACKING;
}

int PopRange() {
  Pop(Channel::kNvtx);
  return NVTX_NO_PUSH_POP_TRACKING;
}

template <typename Text>
nvtxRangeId_t StartRange(Text text) {
  const Name name(text);
  if (!IsPhase(name.view())) return 0;
  const nvtxRangeId_t id = next_range.fetch_add(1, std::memory_order_relaxed);
  torch::FollowGraphTask();
  return torch::OpenScope(reinterpret_cast<const void*>(id), name.view(), ScopeSource::kUser) ? id
                                                                                              : 0;
}

void EndRange(nvtxRangeId_t id) {
  if (id >> 63 != 0) torch::CloseScope(reinterpret_cast<const void*>(id));
}

template <auto kFunction, typename... Arguments>
auto InDomain(nvtxDomainHandle_t domain, Arguments... arguments) {
  using Result = decltype(kFunction(arguments...));
  if (domain == nullptr) return kFunction(arguments...);
  if constexpr (std::is_same_v<Result, int>) {
    return NVTX_NO_PUSH_POP_TRACKING;
  } else {
    return Result();
  }
}

void* CreateDomain(const void* /*name*/) { return &other_domain; }

// NVTX has no call that would free it.
template <typename Text>
char* Register(nvtxDomainHandle_t domain, Text text) {
  if (domain != nullptr) return nullptr;
  const Name name(text);
  const int saved_errno = errno;
  char* const copy = strndup(name.view().data(), name.view().size());
  errno = saved_errno;
  return copy;
}

class Table {
 public:
  Table(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &slots_, &size_) == 0) size_ = 0;
  }

  template <typename Function>
  void Set(unsigned id, Function* function) const {
    if (id < size_ && slots_[id] != nullptr) {
      *slots_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
    }
  }

 private:
  NvtxFunctionTable slots_ = nullptr;
  unsigned size_ = 0;
};

void Install(const NvtxExportTableCallbacks& callbacks) {
  const Table core(callbacks, NVTX_CB_MODULE_CORE);
  core.Set(NVTX_CBID_CORE_MarkEx, MarkWithPayload);
  core.Set(NVTX_CBID_CORE_MarkA, Mark<const char*>);
  core.Set(NVTX_CBID_CORE_MarkW, Mark<const wchar_t*>);
  core.Set(NVTX_CBID_CORE_RangeStartEx, StartRange<Attributes>);
  core.Set(NVTX_CBID_CORE_RangeStartA, StartRange<const char*>);
  core.Set(NVTX_CBID_CORE_RangeStartW, StartRange<const wchar_t*>);
  core.Set(NVTX_CBID_CORE_RangeEnd, EndRange);
  core.Set(NVTX_CBID_CORE_RangePushEx, PushRange<Attributes>);
  core.Set(NVTX_CBID_CORE_RangePushA, PushRange<const char*>);
  core.Set(NVTX_CBID_CORE_RangePushW, PushRange<const wchar_t*>);
  core.Set(NVTX_CBID_CORE_RangePop, PopRange);

  const Table domains(callbacks, NVTX_CB_MODULE_CORE2);
  domains.Set(NVTX_CBID_CORE2_DomainMarkEx, InDomain<MarkWithPayload, Attributes>);
  domains.Set(NVTX_CBID_CORE2_DomainRangeStartEx, InDomain<StartRange<Attributes>, Attributes>);
  domains.Set(NVTX_CBID_CORE2_DomainRangeEnd, InDomain<EndRange, nvtxRangeId_t>);
  domains.Set(NVTX_CBID_CORE2_DomainRangePushEx, InDomain<PushRange<Attributes>, Attributes>);
  domains.Set(NVTX_CBID_CORE2_DomainRangePop, InDomain<PopRange>);
  domains.Set(NVTX_CBID_CORE2_DomainRegisterStringA, Register<const char*>);
  domains.Set(NVTX_CBID_CORE2_DomainRegisterStringW, Register<const wchar_t*>);
  domains.Set(NVTX_CBID_CORE2_DomainCreateA, CreateDomain);
  domains.Set(NVTX_CBID_CORE2_DomainCreateW, CreateDomain);
}

}  // namespace

// Each library's copy of NVTX calls this once. After a zero it makes its calls do nothing.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    NvtxGetExportTableFunc_t get_table) {
  if (Disabled()) return 0;
  const auto* const callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return 0;
  Install(*callbacks);
  return 1;
}

}  // namespace vramshim::shim::annotations
