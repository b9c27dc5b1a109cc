// What Kubernetes and Ray tell their processes of the job that they belong to.
#pragma once

#include "common/text.h"

namespace vramshim::shim {

bool IsInPod();
// What the names of a job's pods have in common. Empty if the host's name is not such a pod's.
Text KubernetesJobName();

bool IsRayWorker();
bool KnowsRayDriver();
// The same on every node for the workers of one driver, and for a cluster's workers that do not
// know theirs. Empty outside Ray.
Text RayJobName();

}  // namespace vramshim::shim
