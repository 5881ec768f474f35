#include "runtime/tuning/timer.hpp"

#include "runtime/cuda/device.hpp"
#include "runtime/python/binding/interop.hpp"
#include "runtime/tuning/quantile.hpp"

namespace warpkiln::python {
namespace {

/// (gpu). Gives plan(bytes, flops), for the rotations and the calls, and race(calls, starts), for
/// the median time of a call in each burst. A start takes a stream's address.
ffi::Any open_timer(ffi::PackedArgs args) {
  const auto gpu = args[0].cast<int>();
  const DeviceScope opening_scope(gpu);
  const auto timer = std::make_shared<Timer>(current_runtime());
  const auto plan = [timer](ffi::PackedArgs given) {
    const auto bytes = given[0].cast<std::int64_t>();
    const auto work = Timer::equivalent_bytes(bytes, given[1].cast<std::int64_t>());
    return ffi::Array<int>{timer->rotations(bytes), Timer::calls(work, Effort::precise)};
  };
  const auto race = [timer, gpu](ffi::PackedArgs given) {
    const DeviceScope scope(gpu);
    std::vector<Burst> bursts;
    for (const ffi::Function& start : given[1].cast<ffi::Array<ffi::Function>>()) {
      bursts.push_back({given[0].cast<int>(), [start](Stream stream) {
                          start(reinterpret_cast<std::intptr_t>(stream));
                        }});
    }
    ffi::Array<double> medians;
    for (const Samples& samples : timer->race(bursts, Effort::precise))
      medians.push_back(median(samples));
    return medians;
  };
  return ffi::Array<ffi::Function>{function_of(plan), function_of(race)};
}  // NOLINT(clang-analyzer-unix.Malloc): it cannot follow tvm-ffi's reference counts

const Export exported("open_timer", open_timer);

}  // namespace
}  // namespace warpkiln::python
