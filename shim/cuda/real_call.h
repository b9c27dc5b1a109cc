// The function that a hook stands in front of.
#pragma once

#include <cuda.h>

#include <cerrno>

namespace vramshim::shim::cuda {

// Lives as long as the hook runs. Whatever the hook does to errno, the real function starts with
// the program's value and the program gets the real function's.
template <typename Result, typename... Args>
class RealCall {
 public:
  using Function = Result (*)(Args...);

  explicit RealCall(Function function) : function_(function) {}
  RealCall(const RealCall&) = delete;
  RealCall& operator=(const RealCall&) = delete;
  ~RealCall() { errno = errno_; }

  Result operator()(Args... args) {
    errno = errno_;
    const Result result = function_(args...);
    errno_ = errno;
    return result;
  }

  // For calls of the hook's own, whose errno is of no interest.
  Function function() const { return function_; }

 private:
  Function function_;
  int errno_ = errno;
};

// A driver hook is a handler: CUresult Handler(Real<Args...>& real, Args... args).
template <typename... Args>
using Real = RealCall<CUresult, Args...>;

}  // namespace vramshim::shim::cuda
