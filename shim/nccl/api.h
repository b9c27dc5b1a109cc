// The little of NCCL's interface that is hooked, so that building needs no NCCL. Enumerations are
// ints, and what is only passed on is void. The tests hold all of it to nccl.h.
#pragma once

#include <cstddef>
#include <cstdint>

namespace vramshim::shim::nccl {

inline constexpr int kSystemError = 2;
inline constexpr int kInProgress = 7;  // From a non-blocking communicator: no error.

// By ncclDataType_t.
inline constexpr uint8_t kElementSizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};

using Comm = void*;
using Stream = void*;
struct UniqueId {
  char bytes[128];
};

using InitRank = int (*)(Comm* out, int ranks, UniqueId id, int rank);
using InitRankConfig = int (*)(Comm* out, int ranks, UniqueId id, int rank, void* config);
using InitRankScalable = int (*)(Comm* out, int ranks, int rank, int id_count, void* ids,
                                 void* config);
using InitAll = int (*)(Comm* out, int count, const int* devices);
using Split = int (*)(Comm parent, int color, int key, Comm* out, void* config);
using Shrink = int (*)(Comm parent, int* excluded, int count, Comm* out, void* config, int flags);
using Grow = int (*)(Comm parent, int ranks, const void* id, int rank, Comm* out, void* config);
using OnCommunicator = int (*)(Comm comm);
using Question = int (*)(Comm comm, int* answer);
using Group = int (*)();
using GroupSimulation = int (*)(void* estimate);

template <typename Buffer>
using Transfer = int (*)(Buffer* buffer, size_t count, int type, int peer, Comm comm, Stream);

// An option is a reduction or a root.
template <typename... Config>
using Plain = int (*)(const void* from, void* to, size_t count, int type, Comm, Stream, Config...);
template <typename... Config>
using WithOption = int (*)(const void* from, void* to, size_t count, int type, int, Comm, Stream,
                           Config...);
template <typename... Config>
using WithOptions = int (*)(const void* from, void* to, size_t count, int type, int, int, Comm,
                            Stream, Config...);

}  // namespace vramshim::shim::nccl
