#include "launcher/worker_environment.h"

#include <algorithm>

#include "common/folders.h"
#include "common/setting_table.h"
#include "common/site_file.h"
#include "launcher/preload.h"

namespace vramshim::launch {
namespace {

std::string ForApptainer(const WorkerNeeds& needs) {
  std::string text = "mkdir -p " + ShellWord(needs.recordings) + "\n";
  text += "export APPTAINER_BIND=\"${APPTAINER_BIND:+$APPTAINER_BIND,}\"" +
          ShellWord(needs.tree + ":" + needs.tree + ":ro," + needs.recordings) + "\n";
  for (const auto& [name, value] : needs.variables) {
    text += "export APPTAINERENV_" + name + "=" + ShellWord(value) + "\n";
  }
  return text;
}

std::string ForDeepSpeed(const WorkerNeeds& needs) {
  std::string text;
  for (const auto& [name, value] : needs.variables) text += name + "=" + value + "\n";
  return text;
}

std::string ForMpirun(const WorkerNeeds& needs) {
  std::string text;
  for (const auto& [name, value] : needs.variables) {
    text += (text.empty() ? "-x " : " -x ") + ShellWord(name + "=" + value);
  }
  return text + "\n";
}

std::string ForRay(const WorkerNeeds& needs) {
  std::string members;
  for (const auto& [name, value] : needs.variables) {
    members += (members.empty() ? "" : ", ") + JsonString(name) + ": " + JsonString(value);
  }
  return "{\"env_vars\": {" + members + "}}\n";
}

std::string ForKubernetes(const WorkerNeeds& needs) {
  std::string text = "# In the container:\nenv:\n";
  for (const auto& [name, value] : needs.variables) {
    text += "  - {name: " + name + ", value: " + JsonString(value) + "}\n";
  }
  const std::string tree = JsonString(needs.tree);
  const std::string recordings = JsonString(needs.recordings);
  text += "volumeMounts:\n";
  text += "  - {name: vramshim, mountPath: " + tree + ", readOnly: true}\n";
  text += "  - {name: vramshim-out, mountPath: " + recordings + "}\n";
  text += "# In the pod:\nvolumes:\n";
  text += "  - {name: vramshim, hostPath: {path: " + tree + ", type: Directory}}\n";
  text +=
      "  - {name: vramshim-out, hostPath: {path: " + recordings + ", type: DirectoryOrCreate}}\n";
  return text;
}

constexpr Launcher kLaunchers[] = {
    {"apptainer", ForApptainer, "eval these lines in the shell that runs apptainer exec --nv"},
    {"deepspeed", ForDeepSpeed,
     "append these lines to .deepspeed_env, and start DeepSpeed, or the script that calls it, "
     "under vramshim-run: it reads that file only when it runs on several nodes",
     true},
    {"mpirun", ForMpirun, "put these options after Open MPI's mpirun"},
    {"ray", ForRay, "give this to ray job submit --runtime-env-json, or as runtime_env"},
    {"k8s", ForKubernetes, "merge this into the pod's manifest; any other kind of volume will do"},
};

}  // namespace

WorkerNeeds NeedsOfWorkers() {
  WorkerNeeds needs = {PreloadVariables("", ""), std::string(shim::InstallPrefix()),
                       std::string(shim::RootOfAllJobs().view())};
  if (needs.recordings.size() > 1 && needs.recordings.ends_with('/')) needs.recordings.pop_back();
  for (const setting::Setting& setting : setting::kTable) {
    const std::string_view name = setting.variable;
    // Each worker has a rank of its own.
    if (shim::Variable(setting.variable).empty() || name.ends_with("_RANK")) continue;
    std::string value(shim::Variable(setting.variable));
    if (name == "VRAMSHIM_DIR") {
      // A worker may have another user's name and home, and must still write under the mount.
      value = shim::RecordingRoot("/", "\n").view();
      for (size_t at = value.size(); at-- > 0;) {
        if (value[at] == '%' || value[at] == '\n')
          value.replace(at, 1, value[at] == '%' ? "%%" : "%j");
      }
    }
    needs.variables.emplace_back(name, value);
  }
  return needs;
}

const Launcher* FindLauncher(std::string_view name) {
  const Launcher* const found = std::ranges::find(kLaunchers, name, &Launcher::name);
  return found == std::end(kLaunchers) ? nullptr : found;
}

}  // namespace vramshim::launch
