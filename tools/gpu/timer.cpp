#include "tools/gpu/timer.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "generator/arithmetic.hpp"
#include "runtime/cuda/device.hpp"
#include "tools/gpu/probes.hpp"
#include "tools/median.hpp"

namespace warpkiln::tools {
namespace {

constexpr std::int64_t scratch_bytes = std::int64_t{1} << 30;
constexpr std::int64_t total_per_replay = std::int64_t{12} << 30;  // Bytes: about 4 ms on an H100.
constexpr std::int64_t min_calls = 8;
constexpr std::int64_t max_calls = 1024;
constexpr int replays = 9;
/// Sustained load runs into the power limit.
constexpr std::chrono::milliseconds rest{5};

std::int64_t l2_bytes_in_context() {
  const Device device = Device::current();
  device.ensure_context();
  return device.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
}

int calls_to_cover(std::int64_t total, std::int64_t bytes_per_call, std::int64_t at_least) {
  const std::int64_t calls = ceil_div(total, std::max<std::int64_t>(bytes_per_call, 1));
  return static_cast<int>(std::clamp(calls, at_least, max_calls));
}

}  // namespace

Timer::Timer(Runtime runtime)
    : runtime_(std::move(runtime)), l2_bytes_(l2_bytes_in_context()), scratch_(scratch_bytes) {
  const double read_time =
      microseconds(scratch_bytes, [&](int, Stream stream) { read_scratch(stream); });
  bytes_per_microsecond_ = static_cast<double>(scratch_bytes) / read_time;
  const Kernel empty = empty_kernel(runtime_);
  launch_microseconds_ =
      microseconds(0, [&](int, Stream stream) { empty.launch({.stream = stream, .pdl = true}); });
}

int Timer::rotations(std::int64_t bytes) const { return calls_to_cover(4 * l2_bytes_, bytes, 2); }

double Timer::microseconds(std::int64_t bytes, const IndexedLaunch& launch) const {
  const int calls = calls_to_cover(total_per_replay, bytes, min_calls);
  Stream stream = stream_.get();
  const Graph graph(stream, [&] {
    for (int index = 0; index < calls; ++index) launch(index, stream);
  });
  graph.launch(stream);
  std::vector<double> samples(replays);
  for (double& sample : samples) {
    synchronize();
    std::this_thread::sleep_for(rest);
    // Empties L2, and keeps the GPU busy while the host submits the graph.
    read_scratch(stream);
    sample = elapsed_microseconds(stream, [&] { graph.launch(stream); }) / calls;
  }
  return median(samples);
}

double Timer::floor_microseconds(std::int64_t bytes) const {
  return std::max(static_cast<double>(bytes) / bytes_per_microsecond_, launch_microseconds_);
}

void Timer::read_scratch(Stream stream) const {
  start_counting(runtime_, scratch_, unused_total_, stream);
}

}  // namespace warpkiln::tools
