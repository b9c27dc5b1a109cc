// When a process's recording starts, and what the user is told about it.
#pragma once

#include <atomic>

#include "recorder/writer.h"

namespace vramshim::shim {

bool StartRecording();

// Call before recording a context or an allocation: the first call starts the recording. Frees
// ask recorder::Active() instead, so that a forked child that only frees stays inert.
inline bool EnsureRecording() { return recorder::Active() || StartRecording(); }

// Has `describe` called whenever a recording starts in this process or a forked child, and at
// once if one has. It writes the facts that a source of events gathered while the shim was inert.
void OnRecordingStart(void (*describe)());

// For the child's fork handler. Its first allocation starts a recording of its own.
void ForgetRecordingAfterFork();

// Call after recording an out-of-memory failure that will reach the program, with no lock held.
// Takes a sample, gets both to the user's folder and, the first time, says how to read it.
void AnnounceOom(bool is_pinned_host_memory = false);

// Set once a framework's allocator is attached. It retries what the driver refuses, so only it
// knows which failures reach the program.
inline constinit std::atomic<bool> framework_announces_ooms = false;

}  // namespace vramshim::shim
