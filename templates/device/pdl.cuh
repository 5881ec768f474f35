#pragma once

#include "device/types.cuh"

// Programmatic dependent launch (PDL). Both calls do nothing in an ordinary launch and on sm_89.
namespace warpkiln::device {

/// Returns once the kernels before this one have ended and their writes are visible. Until then,
/// write no global memory and trust no value that they could write.
WARPKILN_DEVICE void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Lets the next kernel run up to its own wait_for_earlier_kernels().
WARPKILN_DEVICE void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

}  // namespace warpkiln::device
