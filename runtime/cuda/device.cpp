#include "runtime/cuda/device.hpp"

#include <fmt/format.h>

#include <array>

#include "runtime/cuda/driver.hpp"
#include "runtime/parallel.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln {
namespace {

void initialise_driver() {
  const CUresult result = WARPKILN_DRIVER(cuInit).unchecked(0);
  if (result != CUDA_SUCCESS) {
    throw Unavailable(
        fmt::format("launching needs a GPU, but the driver reports {}", describe(result)));
  }
  const Version version = driver_version().value_or(Version{});
  if (version.is_before(oldest_cuda)) {
    throw Unavailable(fmt::format("the NVIDIA driver supports CUDA {}, but {} or later is needed",
                                  version.text(), oldest_cuda.text()));
  }
}

bool has_context() {
  CUcontext context = nullptr;
  WARPKILN_DRIVER(cuCtxGetCurrent)(&context);
  return context != nullptr;
}

}  // namespace

Device Device::current() {
  initialise_driver();
  CUdevice handle = 0;
  if (has_context()) {
    WARPKILN_DRIVER(cuCtxGetDevice)(&handle);
  } else {
    WARPKILN_DRIVER(cuDeviceGet)(&handle, 0);
  }
  return Device(handle);
}

void Device::ensure_context() const {
  if (has_context()) return;
  CUcontext primary = nullptr;
  WARPKILN_DRIVER(cuDevicePrimaryCtxRetain)(&primary, handle_);
  WARPKILN_DRIVER(cuCtxSetCurrent)(primary);
}

std::string Device::name() const {
  std::array<char, 256> text{};
  WARPKILN_DRIVER(cuDeviceGetName)(text.data(), text.size(), handle_);
  return text.data();
}

int Device::attribute(CUdevice_attribute which) const {
  int value = 0;
  WARPKILN_DRIVER(cuDeviceGetAttribute)(&value, which, handle_);
  return value;
}

const Target& Device::target() const {
  return target_for({attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                     attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)});
}

// A CUdevice is the GPU's ordinal.
DeviceScope::DeviceScope(int ordinal) {
  CUdevice current = 0;
  if (WARPKILN_DRIVER(cuCtxGetDevice).unchecked(&current) == CUDA_SUCCESS && current == ordinal)
    return;
  initialise_driver();
  CUcontext primary = nullptr;
  WARPKILN_DRIVER(cuDevicePrimaryCtxRetain)(&primary, ordinal);
  WARPKILN_DRIVER(cuCtxPushCurrent)(primary);
  has_switched_ = true;
}

DeviceScope::~DeviceScope() {
  if (CUcontext ours = nullptr; has_switched_) WARPKILN_DRIVER(cuCtxPopCurrent).unchecked(&ours);
}

void parallel_in_context(std::size_t count, const std::function<void(std::size_t)>& work) {
  CUcontext context = nullptr;
  WARPKILN_DRIVER(cuCtxGetCurrent)(&context);
  parallel_for(count, default_jobs(), [&](std::size_t index) {
    WARPKILN_DRIVER(cuCtxSetCurrent)(context);
    work(index);
  });
}

}  // namespace warpkiln
