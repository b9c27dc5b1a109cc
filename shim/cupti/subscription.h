// Loading CUPTI and becoming its subscriber.
#pragma once

namespace vramshim::shim::cupti {

// Only the first call in a process does anything. It takes the loader's lock.
void Subscribe();

// Writes how that went, if it was tried.
void DescribeSubscription();

}  // namespace vramshim::shim::cupti
