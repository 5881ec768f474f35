#include "warpkiln/kernel.hpp"

#include <fmt/format.h>

#include "runtime/cuda/device.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/loader.hpp"
#include "runtime/kernel_interface.hpp"

namespace warpkiln {
namespace {

std::string text_of(const Dim3& size) {
  return fmt::format("({}, {}, {})", size.x, size.y, size.z);
}

}  // namespace

const Parameters& Kernel::parameters() const { return interface_->parameters; }

void Kernel::launch_list(const LaunchConfig& config, std::span<const Argument> arguments) const {
  interface_->check(arguments);
  if (config.shared_bytes > interface_->max_shared_bytes) {
    throw InvalidArgument(fmt::format("{}: shared_bytes is {}, but this GPU leaves it at most {}",
                                      interface_->name, config.shared_bytes,
                                      interface_->max_shared_bytes));
  }
  if (config.grid.x == 0 || config.grid.y == 0 || config.grid.z == 0) return;
  std::array<void*, max_arguments> addresses;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    addresses[i] = const_cast<void*>(arguments[i].bytes());
  }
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
        .unchecked(&launch, reinterpret_cast<CUfunction>(handle_), addresses.data(), nullptr);
  };
  CUresult result = attempt();
  if (result == CUDA_ERROR_INVALID_CONTEXT) {  // A thread that has not used CUDA yet.
    ensure_context();
    result = attempt();
  }
  if (result == CUDA_SUCCESS) return;
  throw_driver_error(fmt::format("launching {} with grid {} and block {}", interface_->name,
                                 text_of(config.grid), text_of(config.block)),
                     result);
}

void Kernel::ensure_context() const { Device(device_).ensure_context(); }

int Kernel::ctas_per_sm(unsigned threads, unsigned shared_bytes) const {
  ensure_context();
  int ctas = 0;
  const auto& occupancy = WARPKILN_DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor);
  occupancy(&ctas, function_in_context(handle_), static_cast<int>(threads), shared_bytes);
  return ctas;
}

}  // namespace warpkiln
