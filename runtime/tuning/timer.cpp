#include "runtime/tuning/timer.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "generator/arithmetic.hpp"
#include "runtime/cuda/device.hpp"
#include "runtime/tuning/quantile.hpp"

namespace warpkiln {
namespace {

struct Plan {
  std::int64_t burst_bytes;
  std::int64_t min_calls;
  std::int64_t max_calls;
  int bursts;
  /// Sustained load runs into the power limit.
  std::chrono::microseconds rest;
};

// 12 GiB take about 4 ms on an H100.
constexpr Plan precise{std::int64_t{12} << 30, 8, 1024, 9, std::chrono::milliseconds(5)};
constexpr Plan screening{std::int64_t{1} << 30, 2, 64, 3, std::chrono::microseconds(300)};

constexpr std::int64_t l2_multiple = 4;
/// Enough reading to keep the GPU busy while the host submits a graph.
constexpr std::int64_t flush_bytes = std::int64_t{1} << 30;

const Plan& plan_of(Effort effort) { return effort == Effort::precise ? precise : screening; }

std::int64_t l2_bytes_in_context() {
  const Device device = Device::current();
  device.ensure_context();
  return device.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
}

int calls_to_cover(std::int64_t total, std::int64_t bytes, std::int64_t least, std::int64_t most) {
  return static_cast<int>(
      std::clamp(ceil_div(total, std::max<std::int64_t>(bytes, 1)), least, most));
}

}  // namespace

Timer::Timer(const Runtime& runtime)
    : l2_bytes_(l2_bytes_in_context()), reader_(runtime), scratch_(l2_multiple * l2_bytes_) {}

int Timer::rotations(std::int64_t bytes) const {
  return calls_to_cover(l2_multiple * l2_bytes_, bytes, 2, precise.max_calls);
}

std::int64_t Timer::equivalent_bytes(std::int64_t bytes, std::int64_t flops) {
  constexpr std::int64_t flops_per_byte = 400;
  return std::max(bytes, flops / flops_per_byte);
}

int Timer::calls(std::int64_t bytes, Effort effort) {
  const Plan& plan = plan_of(effort);
  return calls_to_cover(plan.burst_bytes, bytes, plan.min_calls, plan.max_calls);
}

Burst Timer::capture(int calls, const IndexedLaunch& launch) const {
  const Graph graph(stream_.get(), [&] {
    for (int index = 0; index < calls; ++index) launch(index, stream_.get());
  });
  return {calls, [graph](Stream stream) { graph.launch(stream); }};
}

std::vector<Samples> Timer::race(std::span<const Burst> bursts, Effort effort) const {
  const Plan& plan = plan_of(effort);
  Stream stream = stream_.get();
  synchronize();
  for (const Burst& burst : bursts) {  // A graph's first launch uploads it.
    if (burst.reset) burst.reset(stream);
    burst.start(stream);
  }
  std::vector<Samples> samples(bursts.size());
  for (int round = 0; round < plan.bursts; ++round) {
    for (std::size_t i = 0; i < bursts.size(); ++i) {
      const Burst& burst = bursts[i];
      if (burst.reset) burst.reset(stream);
      synchronize();
      std::this_thread::sleep_for(plan.rest);
      for (std::size_t read = 0; read < flush_bytes; read += scratch_.size()) {
        reader_.start_reading(scratch_, stream);
      }
      samples[i].push_back(elapsed_microseconds(stream, [&] { burst.start(stream); }) /
                           burst.calls);
    }
  }
  return samples;
}

double Timer::microseconds(std::int64_t bytes, const IndexedLaunch& launch) const {
  const Burst burst = capture(calls(bytes, Effort::precise), launch);
  return median(race({&burst, 1}, Effort::precise).front());
}

}  // namespace warpkiln
