#include "shim/annotations/annotations.h"

#include <bit>
#include <cerrno>
#include <clocale>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "common/probe/lines.h"
#include "common/text.h"
#include "recorder/definitions.h"
#include "recorder/writer.h"
#include "shim/origin.h"
#include "shim/torch/autograd.h"
#include "shim/torch/scopes.h"
#include "shim/torch/steps.h"

namespace vramshim::shim::annotations {
namespace {

constexpr std::string_view kCommandPrefix = "vramshim:";
constexpr uint32_t kMaxDepth = 32;

// Its address is the key of all its scopes: the innermost is found first.
struct Nest {
  uint32_t depth;
  uint32_t opened;  // A bit for each depth at which a scope was really opened.
};
constinit thread_local Nest nests[4] = {};

Nest& NestOf(Channel channel) { return nests[static_cast<size_t>(channel)]; }

// With a decimal point, whatever the program's locale.
std::optional<double> ParseDouble(std::string_view text) {
  char copy[64] = {};
  if (text.empty() || text.size() >= sizeof(copy)) return std::nullopt;
  std::memcpy(copy, text.data(), text.size());
  const int saved_errno = errno;
  char* end = copy;
  double value = 0;
  if (const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr)) {
    value = strtod_l(copy, &end, plain);
    freelocale(plain);
  }
  errno = saved_errno;
  return end == copy + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace

void Push(Channel channel, std::string_view name, format::ScopeSource source) {
  Nest& nest = NestOf(channel);
  torch::FollowGraphTask();
  if (nest.depth < kMaxDepth && torch::OpenScope(&nest, name, source)) {
    nest.opened |= 1U << nest.depth;
  }
  ++nest.depth;
}

void PushNothing(Channel channel) { ++NestOf(channel).depth; }

void Pop(Channel channel) {
  Nest& nest = NestOf(channel);
  if (nest.depth == 0 || --nest.depth >= kMaxDepth || (nest.opened >> nest.depth & 1) == 0) return;
  nest.opened &= ~(1U << nest.depth);
  torch::CloseScope(&nest);
}

void WriteValue(std::string_view name, double value) {
  if (!recorder::Active()) return;
  recorder::Write(torch::CapturePhase(format::kNoDevice),
                  format::StepValue{recorder::InternString(name), std::bit_cast<uint64_t>(value)});
}

uint64_t WriteMark(std::string_view text) {
  if (!recorder::Active()) return 0;
  return recorder::Write(CaptureOrigin(format::kNoDevice),
                         format::UserMark{recorder::InternString(text)});
}

bool ObeyCommand(std::string_view name) {
  if (!name.starts_with(kCommandPrefix)) return false;
  bool ends_step = false;
  for (std::string_view rest = Slice(name, kCommandPrefix.size()); !rest.empty();) {
    std::string_view item = probe::TakeUntil(rest, ',');
    item = Slice(item, item.find_first_not_of(' '), item.find_last_not_of(' ') + 1);
    const size_t equals = item.rfind('=');
    const std::optional<double> value =
        equals == item.npos ? std::nullopt : ParseDouble(Slice(item, equals + 1));
    if (value) {
      WriteValue(Slice(item, 0, equals), *value);
    } else if (item == "step") {
      ends_step = true;
    } else if (!item.empty()) {
      WriteMark(item);
    }
  }
  if (ends_step) torch::EndUsersStep();
  return true;
}

}  // namespace vramshim::shim::annotations
