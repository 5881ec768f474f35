#include "tools/gpu/limits.hpp"

#include <algorithm>

#include "generator/declaration.hpp"
#include "runtime/cuda/device.hpp"
#include "tools/gpu/probes.hpp"

namespace warpkiln::tools {

namespace {

double measure_flops(const Runtime& runtime, const Timer& timer) {
  if (!find_kernel("grouped_gemm").runs_on(Device::current().target())) return 0;
  constexpr int warpgroups = 4;
  constexpr int products = 512;
  const DeviceBuffer random(std::size_t{2} * 128 * 128);
  const DeviceBuffer sink(sizeof(float));
  fill_random_fp8(runtime, random, 0);
  const Kernel multiply = runtime.get(embedded_template(embedded_probes(), "multiply"));
  const auto launch = [&](int, Stream stream) {
    multiply.launch({.grid = static_cast<unsigned>(multiply.sm_count()),
                     .block = 128 * warpgroups,
                     .stream = stream},
                    random.data(), products, sink.data());
  };
  const double flops = 2.0 * 64 * 128 * 128 * products * warpgroups * multiply.sm_count();
  // A call takes about as long as one that moves 1 GiB.
  return flops / timer.microseconds(std::int64_t{1} << 30, launch);
}

}  // namespace

CardLimits CardLimits::measure(const Runtime& runtime, const Timer& timer) {
  constexpr std::int64_t bytes = std::int64_t{1} << 30;
  const DeviceBuffer buffer(bytes);
  const PoisonCounter reader(runtime);
  const Kernel empty = empty_kernel(runtime);
  const auto read = [&](int, Stream stream) { reader.start_reading(buffer, stream); };
  const auto launch = [&](int, Stream stream) { empty.launch({.stream = stream, .pdl = true}); };
  return {static_cast<double>(bytes) / timer.microseconds(bytes, read),
          timer.microseconds(0, launch), measure_flops(runtime, timer)};
}

double CardLimits::floor_microseconds(std::int64_t bytes, std::int64_t flops) const {
  return std::max({static_cast<double>(bytes) / bytes_per_microsecond, launch_microseconds,
                   flops == 0 ? 0 : static_cast<double>(flops) / flops_per_microsecond});
}

}  // namespace warpkiln::tools
