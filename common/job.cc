#include "common/job.h"

#include "common/launch.h"
#include "common/platforms.h"
#include "common/settings.h"
#include "recorder/fact_names.h"

namespace vramshim::shim {
namespace {

using setting::Named;

struct RankVariables {
  const char* rank;
  const char* local_rank;
  const char* world_size;
};

// Innermost first: under `srun torchrun`, a node's workers all have the same SLURM_PROCID.
constexpr RankVariables kLaunchers[] = {
    {"RANK", "LOCAL_RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_SIZE"},
    {"PMI_RANK", "MPI_LOCALRANKID", "PMI_SIZE"},
    {"PALS_RANKID", "PALS_LOCAL_RANKID", nullptr},
    {"JSM_NAMESPACE_RANK", "JSM_NAMESPACE_LOCAL_RANK", "JSM_NAMESPACE_SIZE"},
    {"FLUX_TASK_RANK", "FLUX_TASK_LOCAL_ID", "FLUX_JOB_SIZE"},
    {"SLURM_PROCID", "SLURM_LOCALID", "SLURM_NTASKS"},
    {"JOB_COMPLETION_INDEX", nullptr, nullptr},
};

std::optional<uint32_t> Number(const char* variable) {
  return variable == nullptr ? std::nullopt : ParseNumber(Variable(variable));
}

// Slurm gives rank 0 of N to a batch script and to salloc's shell, which are no rank at all.
bool IsOutsideSlurmStep() {
  constexpr uint32_t kFirstSpecialStep = 0xfffffff0;
  const std::optional<uint32_t> step = Number("SLURM_STEP_ID");
  return step ? *step >= kFirstSpecialStep : Variable("ENVIRONMENT") == "BATCH";
}

// Returns the variable that gave the rank, or null.
const char* ReadRanks(Job& job) {
  // PyTorch Lightning sets no RANK, but on the first node that is the local one.
  if (!Number("RANK") && Number("LOCAL_RANK") && Number("NODE_RANK") == 0U) {
    job.rank = job.local_rank = Number("LOCAL_RANK");
    job.world_size = Number("WORLD_SIZE");
    return "LOCAL_RANK";
  }
  const char* source = nullptr;
  for (const RankVariables& launcher : kLaunchers) {
    const std::optional<uint32_t> rank = Number(launcher.rank);
    if (!rank || (launcher.rank == std::string_view("SLURM_PROCID") && IsOutsideSlurmStep())) {
      continue;
    }
    // What started Ray on this node gave its rank to all of the node's workers.
    if (IsRayWorker() && launcher.rank != std::string_view("RANK")) continue;
    if (source == nullptr) job.rank = rank;
    // An outer launcher fills in what is missing only if it counts the same processes.
    const std::optional<uint32_t> size = Number(launcher.world_size);
    if (rank != job.rank || (job.world_size && size && size != job.world_size)) continue;
    if (source == nullptr) source = launcher.rank;
    if (!job.local_rank) job.local_rank = Number(launcher.local_rank);
    if (!job.world_size && size > rank) job.world_size = size;
  }
  if (job.local_rank || !Number("LOCAL_RANK")) return source;
  job.local_rank = Number("LOCAL_RANK");
  return source == nullptr ? "LOCAL_RANK" : source;
}

Text RendezvousName() {
  if (Variable("MASTER_ADDR").empty() || !Number("RANK") || Number("WORLD_SIZE") <= 1U) return {};
  return Join({Variable("MASTER_ADDR"), "-", Variable("MASTER_PORT")});
}

bool IsOnOneNode() {
  const std::string_view address = Variable("MASTER_ADDR");
  const std::optional<uint32_t> on_node = Number("LOCAL_WORLD_SIZE");
  return address == "localhost" || address.starts_with("127.") || address == "::1" ||
         (on_node && on_node == Number("WORLD_SIZE"));
}

// Whether the process that set the variable started other ranks too, or may start this one again.
bool LeadsToLauncher(const char* rank_variable, const Job& job) {
  return rank_variable != nullptr && rank_variable != std::string_view("JOB_COMPLETION_INDEX") &&
         (job.world_size != 1U || job.restarts);
}

std::string_view UnattendedPlace() {
  // Interactive jobs of these schedulers have none of this, or say that they are.
  if (Variable("PBS_ENVIRONMENT") == "PBS_BATCH" ||
      (Variable("ENVIRONMENT") == "BATCH" &&
       !(Variable("SLURM_JOB_ID").empty() && Variable("SLURM_JOBID").empty())) ||
      (!Variable("LSB_JOBFILENAME").empty() && Variable("LSB_INTERACTIVE") != "Y")) {
    return fact::kInBatchJob;
  }
  // A Ray cluster's pods outlast its jobs.
  return IsInPod() && !IsRayWorker() ? fact::kInPod : "";
}

}  // namespace

Text GivenJobName() {
  if (const std::string_view name = TextOf(Named("VRAMSHIM_JOB_ID")); !name.empty()) {
    return Text(name);
  }
  if (!Variable("LSB_JOBID").empty() && Number("LSB_JOBINDEX") > 0U) {
    return Join({Variable("LSB_JOBID"), "_", Variable("LSB_JOBINDEX")});
  }
  for (const char* const variable :
       {"SLURM_JOB_ID", "SLURM_JOBID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID", "PALS_APID"}) {
    if (!Variable(variable).empty()) return Text(Variable(variable));
  }
  if (IsRayWorker()) return RayJobName();
  if (Text name = KubernetesJobName(); !name.view().empty()) return name;
  for (const char* const variable : {"TORCHELASTIC_RUN_ID", "PMIX_NAMESPACE"}) {
    const std::string_view name = Variable(variable);
    // "none" is torchrun's default. A process that starts MPI by itself has no launcher.
    if (!name.empty() && name != "none" && !name.starts_with("singleton")) return Text(name);
  }
  // It is all that the nodes of a launch with no scheduler and no id have in common.
  return IsOnOneNode() ? Text() : RendezvousName();
}

Job IdentifyJob() {
  Job job = {.name = GivenJobName(),
             .requeues = Number("SLURM_RESTART_COUNT"),
             .restarts = Number("TORCHELASTIC_RESTART_COUNT")};
  const char* rank_variable = ReadRanks(job);
  if (const auto rank = NumberOf(Named("VRAMSHIM_RANK"), 0)) {
    job.rank = rank;
    rank_variable = "VRAMSHIM_RANK";
  }
  if (const auto rank = NumberOf(Named("VRAMSHIM_LOCAL_RANK"), 0)) job.local_rank = rank;
  if (const auto size = NumberOf(Named("VRAMSHIM_WORLD_SIZE"), 1)) job.world_size = size;
  const Launch launch = FindLaunch(LeadsToLauncher(rank_variable, job) ? rank_variable : nullptr);
  job.launch = launch.name;
  job.supervisor = IsRayWorker() ? Text() : launch.supervisor;
  if (KnowsRayDriver()) job.supervisor = RayJobName();
  if (!launch.was_typed) job.unattended = UnattendedPlace();
  // The workers of a pool are told their ranks once they run, and have no launcher in common.
  if (job.name.view().empty() && launch.is_this_process && Number("LOCAL_WORLD_SIZE") &&
      !WasInherited("RANK")) {
    job.name = RendezvousName();
  }
  if (job.name.view().empty()) job.name = job.launch;
  return job;
}

}  // namespace vramshim::shim
