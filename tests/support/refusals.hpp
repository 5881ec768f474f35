#pragma once

#include <string>

#include "tests/support/catch.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln::testing {

/// `plan` must take `good`. The result checks that it refuses a spoilt copy, with the operation's
/// name before the message.
template <typename Args, typename Plan>
auto refusals(const std::string& operation, const Args& good, Plan plan) {
  CHECK_NOTHROW(plan(good));
  return [=](const std::string& message, void (*spoil)(Args&)) {
    Args args = good;
    spoil(args);
    CHECK_ERROR(plan(args), InvalidArgument, operation + ": " + message);
  };
}

}  // namespace warpkiln::testing
