#pragma once

#include <cstdint>
#include <functional>

#include "tools/gpu/resources.hpp"
#include "warpkiln/runtime.hpp"

namespace warpkiln::tools {

/// Launches the call with the given index on a stream.
using IndexedLaunch = std::function<void(int index, Stream stream)>;

/// Times kernels with a cold L2, and knows the card's limits. docs/performance.md has the method.
class Timer {
 public:
  /// Measures the limits of the current context's GPU.
  explicit Timer(Runtime runtime);

  /// How many separate sets of data a call of `bytes` must cycle through for L2 to stay cold.
  int rotations(std::int64_t bytes) const;

  /// The time of one call that moves `bytes`, in a graph of many.
  double microseconds(std::int64_t bytes, const IndexedLaunch& launch) const;

  double bytes_per_microsecond() const { return bytes_per_microsecond_; }
  double launch_microseconds() const { return launch_microseconds_; }

  /// No kernel that moves `bytes` can be faster.
  double floor_microseconds(std::int64_t bytes) const;

 private:
  void read_scratch(Stream stream) const;

  Runtime runtime_;
  std::int64_t l2_bytes_;
  OwnedStream stream_;
  DeviceBuffer scratch_;
  DeviceBuffer unused_total_{sizeof(std::uint64_t)};
  double bytes_per_microsecond_ = 0;
  double launch_microseconds_ = 0;
};

}  // namespace warpkiln::tools
