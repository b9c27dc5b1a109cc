#include "common/platforms.h"

#include <cstdio>

#include "common/probe/lines.h"
#include "common/probe/process.h"
#include "recorder/hash.h"

namespace vramshim::shim {
namespace {

// The pods of an indexed Job are NAME-0, and those of a training operator NAME-worker-0.
struct PodName {
  std::string_view job;
  bool has_role = false;
  uint32_t index = 0;
};

std::optional<PodName> ParsePodName(std::string_view name) {
  const size_t dash = name.rfind('-');
  if (dash == std::string_view::npos) return std::nullopt;
  const std::optional<uint32_t> index = ParseNumber(Slice(name, dash + 1));
  if (!index) return std::nullopt;
  name = Slice(name, 0, dash);
  for (const std::string_view role : {"-master", "-worker"}) {
    if (name.ends_with(role))
      return PodName{Slice(name, 0, name.size() - role.size()), true, *index};
  }
  return PodName{name, false, *index};
}

// The kubelet says so in the first line of /etc/hosts, unless the pod mounts a file of its own.
std::optional<bool> IsOnHostNetwork() {
  probe::Lines hosts("/etc/hosts");
  std::string_view line;
  if (!hosts.Next(line) || !line.starts_with("# Kubernetes-managed")) return std::nullopt;
  return line.find("host network") != std::string_view::npos;
}

// Nodes have names like gpu-worker-3 too. A pod's agrees with its place in the job.
bool FitsPlaceInJob(const PodName& pod) {
  if (const auto index = ParseNumber(Variable("JOB_COMPLETION_INDEX"))) return index == pod.index;
  if (!pod.has_role) return false;
  std::string_view address = Variable("MASTER_ADDR");
  if (!address.empty() && address != "localhost") {
    const std::optional<PodName> master = ParsePodName(probe::TakeUntil(address, '.'));
    if (!master || master->job != pod.job || master->index != 0) return false;
  }
  const uint32_t on_node = ParseNumber(Variable("LOCAL_WORLD_SIZE")).value_or(1);
  const uint32_t node = ParseNumber(Variable("RANK")).value_or(0) / (on_node == 0 ? 1 : on_node);
  // A master comes before worker 0.
  return node == pod.index || node == pod.index + 1;
}

// Every cluster counts its jobs from 1. Its session's name is in the command of each node's raylet.
std::optional<uint64_t> HashOfRaySession() {
  const std::optional<uint32_t> raylet = ParseNumber(Variable("RAY_RAYLET_PID"));
  if (!raylet) return std::nullopt;
  constexpr std::string_view kOption = "--session-name=";
  probe::Lines words(probe::ProcPath(*raylet, "cmdline").c_str(), '\0');
  for (std::string_view word; words.Next(word);) {
    const size_t at = word.find(kOption);
    if (at == std::string_view::npos) continue;
    // One word holds the whole command for a worker.
    word.remove_prefix(at + kOption.size());
    return HashText(probe::TakeUntil(word, ' '));
  }
  return std::nullopt;
}

// A worker that was started ahead of need has an id that means none, and keeps it.
constexpr std::string_view kNoRayJob = "ffffffff";

std::string_view RayJobId() {
  const std::string_view id = Variable("RAY_JOB_ID");
  if (id != kNoRayJob) return id;
  // A cluster that a Python program started for itself has only that program's job, the first.
  const auto raylet = probe::ReadProcessStatus(ParseNumber(Variable("RAY_RAYLET_PID")).value_or(0));
  const auto starter = raylet ? probe::ReadProcessStatus(raylet->parent) : std::nullopt;
  return starter && std::string_view(starter->name).starts_with("python") ? "01000000" : id;
}

}  // namespace

bool IsInPod() { return !Variable("KUBERNETES_SERVICE_HOST").empty(); }

Text KubernetesJobName() {
  const bool has_rank =
      ParseNumber(Variable("RANK")) || ParseNumber(Variable("JOB_COMPLETION_INDEX"));
  const std::optional<PodName> pod = ParsePodName(Variable("HOSTNAME"));
  if (!IsInPod() || !has_rank || !pod) return {};
  // On the host's network, a pod goes by the name of its node.
  const std::optional<bool> is_on_host_network = IsOnHostNetwork();
  return is_on_host_network.value_or(!FitsPlaceInJob(*pod)) ? Text() : Text(pod->job);
}

bool IsRayWorker() { return !Variable("RAY_JOB_ID").empty(); }

bool KnowsRayDriver() { return IsRayWorker() && RayJobId() != kNoRayJob; }

Text RayJobName() {
  if (!IsRayWorker()) return {};
  Text name = Join({"ray_", RayJobId()});
  if (const std::optional<uint64_t> session = HashOfRaySession()) {
    char tail[16];
    std::snprintf(tail, sizeof(tail), "_%08x", static_cast<uint32_t>(*session));
    name.Append(tail);
  }
  return name;
}

}  // namespace vramshim::shim
