#include "warpkiln/kernel.hpp"

#include "runtime/cuda/device.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/loader.hpp"

namespace warpkiln {

void Kernel::launch_with(const LaunchConfig& config, const void* const* arguments) const {
  CUlaunchAttribute pdl{};
  pdl.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  pdl.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig launch{.gridDimX = config.grid.x,
                              .gridDimY = config.grid.y,
                              .gridDimZ = config.grid.z,
                              .blockDimX = config.block.x,
                              .blockDimY = config.block.y,
                              .blockDimZ = config.block.z,
                              .sharedMemBytes = config.shared_bytes,
                              .hStream = config.stream,
                              .attrs = &pdl,
                              .numAttrs = config.pdl && has_pdl_ ? 1U : 0U};
  // Given a CUkernel, the driver launches in the stream's context.
  const auto attempt = [&] {
    return WARPKILN_DRIVER(cuLaunchKernelEx)
        .unchecked(&launch, reinterpret_cast<CUfunction>(handle_), const_cast<void**>(arguments),
                   nullptr);
  };
  CUresult result = attempt();
  if (result == CUDA_ERROR_INVALID_CONTEXT) {  // A thread that has not used CUDA yet.
    Device(device_).ensure_context();
    result = attempt();
  }
  if (result != CUDA_SUCCESS) throw_driver_error("the launch", result);
}

int Kernel::ctas_per_sm(unsigned threads, unsigned shared_bytes) const {
  Device(device_).ensure_context();
  int ctas = 0;
  const auto& occupancy = WARPKILN_DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor);
  occupancy(&ctas, function_in_context(handle_), static_cast<int>(threads), shared_bytes);
  return ctas;
}

}  // namespace warpkiln
