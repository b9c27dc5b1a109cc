// Captured graphs. They count their nodes, hold no memory and do nothing when launched.

#include "tests/sim/driver/graphs.h"

#include <algorithm>

#include "tests/sim/driver/handles.h"
#include "tests/sim/driver/streams.h"

struct CUgraphExec_st {};

namespace vramshim::sim {

using Graphs = Handles<CUgraph_st>;
using Executables = Handles<CUgraphExec_st>;

extern "C" {

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  GPUSIM_ENTER();
  GPUSIM_REQUIRE(Graphs::Find(graph) != nullptr, CUDA_ERROR_INVALID_VALUE);
  *count = nodes == nullptr ? graph->nodes.size() : std::min(*count, graph->nodes.size());
  for (size_t index = 0; nodes != nullptr && index < *count; ++index) {
    nodes[index] = &graph->nodes[index];
  }
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  GPUSIM_ENTER();
  return Graphs::Remove(graph) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  GPUSIM_ENTER_CONTEXT();
  GPUSIM_REQUIRE(Graphs::Find(graph) != nullptr, CUDA_ERROR_INVALID_VALUE);
  *executable = Executables::Add({});
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  GPUSIM_ENTER();
  GPUSIM_REQUIRE(Executables::Find(executable) != nullptr, CUDA_ERROR_INVALID_VALUE);
  return ResolveStream(stream);
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  GPUSIM_ENTER();
  return Executables::Remove(executable) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute, void* bytes) {
  GPUSIM_ENTER_DEVICE(device);
  *static_cast<cuuint64_t*>(bytes) = 0;
  return CUDA_SUCCESS;
}

CUresult cuDeviceSetGraphMemAttribute(CUdevice device, CUgraphMem_attribute, void*) {
  GPUSIM_ENTER_DEVICE(device);
  return CUDA_SUCCESS;
}

}  // extern "C"
}  // namespace vramshim::sim
