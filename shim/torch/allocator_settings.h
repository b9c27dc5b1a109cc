// The caching allocator's settings, in the syntax of PYTORCH_CUDA_ALLOC_CONF.
#pragma once

namespace vramshim::shim::torch {

// Takes them from the environment, unless they are known. Call it when PyTorch would read them,
// since scripts often set the variables themselves.
void ReadAllocatorSettings();

// Call when PyTorch has accepted new ones.
void ChangeAllocatorSettings(const char* settings);

void DescribeAllocatorSettings();

}  // namespace vramshim::shim::torch
