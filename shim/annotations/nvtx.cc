// NVTX's ranges and marks. Only the default domain counts: the others are libraries' own.
//
// A library learns that there is a tool when it is given a handle for its domain, and XLA then
// stops keeping the names that its own profiler needs. So it gets null, as it would with no tool.
// That is also the default domain's handle, and the two cannot be told apart afterwards: once a
// library has made a domain, none of its calls that take one are recorded.
#include "shim/annotations/nvtx.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "common/settings.h"
#include "shim/annotations/annotations.h"
#include "shim/torch/autograd.h"
#include "shim/torch/scopes.h"

namespace vramshim::shim::annotations {
namespace {

using Attributes = const nvtxEventAttributes_t*;
using format::ScopeSource;

// No address is as high, so these keys are no other scope's.
constinit std::atomic<nvtxRangeId_t> next_range = uint64_t{1} << 63;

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
template <Channel kChannel, typename Text>
int PushRange(Text text) {
  const Name name(text);
  if (IsPhase(name.view())) {
    Push(kChannel, name.view(), ScopeSource::kUser);
  } else {
    PushNothing(kChannel);
  }
  return NVTX_NO_PUSH_POP_TRACKING;
}

template <Channel kChannel>
int PopRange() {
  Pop(kChannel);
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

// NVTX has no call that would free it.
template <typename Text>
char* CopyOf(Text text) {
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

// The calls that take a domain, for one library's copy of NVTX.
template <size_t kCopy>
class DomainCalls {
 public:
  static void Install(const Table& table) {
    table.Set(NVTX_CBID_CORE2_DomainMarkEx, Mark);
    table.Set(NVTX_CBID_CORE2_DomainRangeStartEx, Start);
    table.Set(NVTX_CBID_CORE2_DomainRangeEnd, End);
    table.Set(NVTX_CBID_CORE2_DomainRangePushEx, Push);
    table.Set(NVTX_CBID_CORE2_DomainRangePop, PopRange<Channel::kNvtxDomain>);
    table.Set(NVTX_CBID_CORE2_DomainRegisterStringA, Register<const char*>);
    table.Set(NVTX_CBID_CORE2_DomainRegisterStringW, Register<const wchar_t*>);
    table.Set(NVTX_CBID_CORE2_DomainCreateA, Create);
    table.Set(NVTX_CBID_CORE2_DomainCreateW, Create);
  }

 private:
  static bool IsDefault() { return !has_own_domain_.load(std::memory_order_relaxed); }

  static void* Create(const void* /*name*/) {
    has_own_domain_ = true;
    return nullptr;
  }

  static void Mark(void* /*domain*/, Attributes attributes) {
    if (IsDefault()) MarkWithPayload(attributes);
  }

  static nvtxRangeId_t Start(void* /*domain*/, Attributes attributes) {
    return IsDefault() ? StartRange(attributes) : 0;
  }

  static void End(void* /*domain*/, nvtxRangeId_t id) { EndRange(id); }

  static int Push(void* /*domain*/, Attributes attributes) {
    if (IsDefault()) return PushRange<Channel::kNvtxDomain>(attributes);
    PushNothing(Channel::kNvtxDomain);
    return NVTX_NO_PUSH_POP_TRACKING;
  }

  template <typename Text>
  static char* Register(void* /*domain*/, Text text) {
    return IsDefault() ? CopyOf(text) : nullptr;
  }

  static inline constinit std::atomic<bool> has_own_domain_ = false;
};

// Any further libraries keep NVTX's own calls, which do nothing.
void InstallDomainCalls(const Table& table) {
  static constexpr auto kInstallers = []<size_t... kCopy>(std::index_sequence<kCopy...>) {
    return std::array{DomainCalls<kCopy>::Install...};
  }(std::make_index_sequence<32>());
  static constinit std::atomic<size_t> copies = 0;
  if (const size_t copy = copies++; copy < kInstallers.size()) kInstallers[copy](table);
}

void Install(const NvtxExportTableCallbacks& callbacks) {
  const Table core(callbacks, NVTX_CB_MODULE_CORE);
  core.Set(NVTX_CBID_CORE_MarkEx, MarkWithPayload);
  core.Set(NVTX_CBID_CORE_MarkA, Mark<const char*>);
  core.Set(NVTX_CBID_CORE_MarkW, Mark<const wchar_t*>);
  core.Set(NVTX_CBID_CORE_RangeStartEx, StartRange<Attributes>);
  core.Set(NVTX_CBID_CORE_RangeStartA, StartRange<const char*>);
  core.Set(NVTX_CBID_CORE_RangeStartW, StartRange<const wchar_t*>);
  core.Set(NVTX_CBID_CORE_RangeEnd, EndRange);
  core.Set(NVTX_CBID_CORE_RangePushEx, PushRange<Channel::kNvtx, Attributes>);
  core.Set(NVTX_CBID_CORE_RangePushA, PushRange<Channel::kNvtx, const char*>);
  core.Set(NVTX_CBID_CORE_RangePushW, PushRange<Channel::kNvtx, const wchar_t*>);
  core.Set(NVTX_CBID_CORE_RangePop, PopRange<Channel::kNvtx>);
  InstallDomainCalls(Table(callbacks, NVTX_CB_MODULE_CORE2));
}

}  // namespace

// After a zero, NVTX makes its calls do nothing.
int InitializeNvtx(NvtxGetExportTableFunc_t get_table) {
  if (Disabled()) return 0;
  const auto* const callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return 0;
  Install(*callbacks);
  return 1;
}

// For whoever names this library in NVTX_INJECTION64_PATH.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    NvtxGetExportTableFunc_t get_table) {
  return InitializeNvtx(get_table);
}

}  // namespace vramshim::shim::annotations
