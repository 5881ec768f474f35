#pragma once

#include <functional>
#include <string_view>

namespace warpkiln::testing {

/// While it lives, `intercept` runs before each open, read, write, flock or rename (as `call` says)
/// that warpkiln makes. If it returns an errno, the call fails with that; 0 lets it through.
class Fault {
 public:
  Fault(std::string_view call, std::function<int()> intercept);
  Fault(std::string_view call, int error) : Fault(call, [error] { return error; }) {}
  Fault(const Fault&) = delete;
  Fault& operator=(const Fault&) = delete;
  ~Fault();

  static bool fails(std::string_view call);

 private:
  std::string_view call_;
  std::function<int()> intercept_;
};

}  // namespace warpkiln::testing
