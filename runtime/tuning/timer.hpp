#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "runtime/cuda/resources.hpp"
#include "runtime/tuning/probes.hpp"

namespace warpkiln {

enum class Effort {
  screening,  ///< A few milliseconds, to rank many kernels.
  precise,
};

/// Launches the call with the given index on a stream.
using IndexedLaunch = std::function<void(int index, Stream stream)>;

/// Calls that are timed back to back.
struct Burst {
  int calls;
  std::function<void(Stream)> start;
  /// Runs before each start, and is not timed.
  std::function<void(Stream)> reset{};
};

/// The microseconds of one call, from each of several bursts.
using Samples = std::vector<double>;

/// Times kernels in the current context with a cold L2. docs/performance.md has the method.
class Timer {
 public:
  explicit Timer(const Runtime& runtime);

  /// How many separate sets of data a call of `bytes` must cycle through for L2 to stay cold.
  int rotations(std::int64_t bytes) const;

  /// The bytes that take as long as a call does, which is what sizes a burst.
  static std::int64_t equivalent_bytes(std::int64_t bytes, std::int64_t flops);

  /// How many calls of `bytes` make a burst.
  static int calls(std::int64_t bytes, Effort effort);

  /// A burst that replays a graph of the calls.
  Burst capture(int calls, const IndexedLaunch& launch) const;

  /// The bursts take turns, so that a drifting clock meets them all alike.
  std::vector<Samples> race(std::span<const Burst> bursts, Effort effort) const;

  /// The median time of one call that moves `bytes`.
  double microseconds(std::int64_t bytes, const IndexedLaunch& launch) const;

 private:
  std::int64_t l2_bytes_;
  PoisonCounter reader_;
  OwnedStream stream_;
  DeviceBuffer scratch_;
};

}  // namespace warpkiln
