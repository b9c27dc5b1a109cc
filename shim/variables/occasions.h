// When a job's variables are walked: as it fails of an OOM, and when its owner asks.
#pragma once

namespace vramshim::shim::variables {

// Once PyTorch has started. It takes no lock, and costs the job nothing from then on.
void AwaitOccasions();

// For an OOM that will reach the program. Needs no GIL.
void NoteFailure();

// Just before _exit, which runs none of Python's exit handlers.
void BeforeAbruptExit();

void ForgetAfterFork();

}  // namespace vramshim::shim::variables
