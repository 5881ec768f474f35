// The cost of a launch alone.

#include "device/pdl.cuh"

extern "C" __global__ void empty() {
  warpkiln::device::wait_for_earlier_kernels();
  warpkiln::device::let_next_kernel_start();
}
