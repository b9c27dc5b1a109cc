#pragma once

#include <deque>

#include "tests/sim/common/cuda_api.h"

struct CUgraphNode_st {};

struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;
};
