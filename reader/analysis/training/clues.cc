#include "reader/analysis/training/clues.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "reader/analysis/words.h"
#include "recorder/operator_names.h"

namespace vramshim {
namespace {

using format::ScopeSource;

constexpr size_t kMaxPathLength = 1024;
constexpr size_t kMaxPathBytes = size_t{16} << 20;  // Of all paths together.

// From Python 3.11 a name may come with its class.
std::string_view BareName(std::string_view function) {
  return function.substr(function.rfind('.') + 1);
}

Activity ActivityInTorch(std::string_view file, std::string_view function,
                         const StackClues& caller) {
  using enum Activity;
  if (StartsWithAny(file, {"nn/modules/", "nn/parameter.py"})) {
    if (IsAny(function, {"_call_impl", "forward"})) return kForward;
    if (IsAny(function, {"_apply", "__init__", "__deepcopy__", "materialize", "load_state_dict"})) {
      return kBuildingModel;
    }
    return function == "flatten_parameters" ? kBuildingModel : kNone;
  }
  if (StartsWithAny(file, {"optim/swa_utils", "optim/lr_scheduler"})) return kNone;
  if (StartsWithAny(file, {"optim/", "distributed/optim/"})) return kOptimizer;
  if (file.ends_with("grad_scaler.py")) {
    return IsAny(function, {"step", "unscale_", "update"}) ? kScalingGradients : kNone;
  }
  if (file == "nn/utils/clip_grad.py") return kClippingGradients;
  if (file.starts_with("utils/data/") || function == "_to_kwargs") return kLoadingData;
  if (file == "serialization.py") return kBuildingModel;
  if (file == "nn/parallel/distributed.py") return kDataParallel;
  if (StartsWithAny(file, {"distributed/fsdp/", "distributed/_composable/fsdp/"})) {
    return caller.outermost_call != 0 || caller.in_backward ? kCommunicating : kBuildingModel;
  }
  if (StartsWithAny(file, {"distributed/distributed_c10d", "distributed/_functional_collectives",
                           "distributed/algorithms/ddp_comm_hooks/", "nn/parallel/comm.py"})) {
    return kCommunicating;
  }
  if (file.starts_with("autograd/") && IsAny(function, {"backward", "grad"})) return kBackward;
  return file == "autograd/function.py" && function == "apply" ? kForward : kNone;
}

Activity ActivityElsewhere(std::string_view file, std::string_view function,
                           const StackClues& caller) {
  if (function == "forward" ||
      (caller.activity == Activity::kOptimizer && absl::StrContains(function, "closure"))) {
    return Activity::kForward;
  }
  const bool loads_weights = IsAny(function, {"from_pretrained", "set_module_tensor_to_device"}) ||
                             absl::StrContains(file, "safetensors/");
  return loads_weights ? Activity::kBuildingModel : Activity::kNone;
}

void ReadPythonFrame(std::string_view file, std::string_view function, StackClues& clues) {
  const std::string_view in_torch = WithinTorch(file);
  const Activity activity = in_torch.empty() ? ActivityElsewhere(file, function, clues)
                                             : ActivityInTorch(in_torch, function, clues);
  if (activity != Activity::kNone) clues.activity = activity;
  clues.has_python = true;
  clues.has_torch |= !in_torch.empty();
  clues.in_constructor |= function == "__init__";
  clues.in_custom_function |= in_torch == "autograd/function.py";
  clues.makes_state |= clues.activity == Activity::kOptimizer &&
                       IsAny(function, {"_init_group", "__init__", "load_state_dict"});
}

Activity ActivityOfScope(std::string_view name, ScopeSource source) {
  if (source == ScopeSource::kBackward) return Activity::kBackward;
  if (source == ScopeSource::kModule) return Activity::kForward;
  if (source != ScopeSource::kRecordFunction) return Activity::kNone;
  if (name.starts_with("Optimizer.step#")) return Activity::kOptimizer;
  return name.starts_with("enumerate(Data") ? Activity::kLoadingData : Activity::kNone;
}

bool IsPyTorchsOwnRange(std::string_view name) {
  return StartsWithAny(name, {"Optimizer.", "enumerate(Data", "DistributedDataParallel",
                              "FullyShardedDataParallel", "FSDP::", "ProfilerStep", "nccl:",
                              "gloo:", "torch.", "torch::", "Torch-Compiled", "TorchDynamo",
                              "## Call Compiled", "CompiledFunction", "AOTDispatcher", "Pregraph ",
                              "IterDataPipe", "record_param_comms"}) ||
         name.ends_with("(dynamo_timed)");
}

}  // namespace

std::string_view WithinTorch(std::string_view file) {
  constexpr std::string_view kFolder = "/torch/";
  if (file.starts_with(kFolder.substr(1))) return file.substr(kFolder.size() - 1);
  const size_t at = file.rfind(kFolder);
  if (at == file.npos) return {};
  // The user's own folder may have that name too.
  const std::string_view inner = file.substr(at + kFolder.size());
  const bool is_package = file.substr(0, at).ends_with("-packages") ||
                          StartsWithAny(inner, {"nn/", "optim/", "autograd/", "utils/data/", "amp/",
                                                "distributed/", "serialization.py"});
  return is_package ? inner : std::string_view();
}

void Clues::ReadStacksUpTo(StackId stack) {
  while (stacks_.size() <= stack) {
    const auto id = static_cast<StackId>(stacks_.size());
    const Frame& frame = symbols_.frame(id);
    const std::string_view function = symbols_.text(frame.function);
    StackClues clues = stacks_[frame.parent];
    switch (frame.kind) {
      case FrameKind::kPython:
        // A snapshot may come from Windows.
        ReadPythonFrame(absl::StrReplaceAll(symbols_.text(frame.file), {{"\\", "/"}}),
                        BareName(function), clues);
        if (clues.outermost_call == 0 && clues.activity == Activity::kForward) {
          clues.outermost_call = id;
        }
        break;
      case FrameKind::kAutograd:
        clues.activity = Activity::kBackward;
        clues.in_backward = true;
        clues.forward_stack = frame.forward_is_near ? 0 : frame.forward_stack;
        break;
      case FrameKind::kNative:
        clues.makes_workspace |= ContainsAny(
            function, {"getCurrentCUDABlasHandle", "BlasLtWorkspace", "getNewWorkspace"});
        break;
    }
    stacks_.push_back(clues);
  }
}

void Clues::ReadScopesUpTo(ScopeId scope) {
  while (scopes_.size() <= scope) {
    const Scope& next = symbols_.scope(scopes_.size());
    const std::string_view name = symbols_.text(next.name);
    ScopeClues clues = scopes_[next.parent];
    clues.own_activity = ActivityOfScope(name, next.source);
    // A module that runs within backward or a data loader is part of that.
    const bool is_helper =
        clues.own_activity == Activity::kForward &&
        (clues.activity == Activity::kBackward || clues.activity == Activity::kLoadingData);
    if (clues.own_activity != Activity::kNone && !is_helper) clues.activity = clues.own_activity;
    clues.is_named_phase =
        next.source == ScopeSource::kUser ||
        (next.source == ScopeSource::kRecordFunction && !IsPyTorchsOwnRange(name));
    if (clues.is_named_phase) clues.path = Extend(clues.path, name);
    if (next.source == ScopeSource::kModule) clues.module = next.name;
    clues.is_outermost_operator = next.source == ScopeSource::kOperator &&
                                  clues.outermost_operator == 0 && IsOperatorName(name);
    if (clues.is_outermost_operator) clues.outermost_operator = next.name;
    scopes_.push_back(clues);
  }
}

PathId Clues::Extend(PathId outer, std::string_view name) {
  if (paths_[outer].size() > kMaxPathLength) return outer;
  std::string path = outer == 0 ? std::string(name) : absl::StrCat(paths_[outer], "/", name);
  // A few names can be nested in very many ways.
  if (path_bytes_ > kMaxPathBytes && !path_ids_.contains(path)) path = "other phases (merged)";
  if (const auto known = path_ids_.find(path); known != path_ids_.end()) return known->second;
  path_bytes_ += sizeof(path) + path.size();
  const auto id = static_cast<PathId>(paths_.size());
  path_ids_.emplace(paths_.emplace_back(std::move(path)), id);
  return id;
}

}  // namespace vramshim
