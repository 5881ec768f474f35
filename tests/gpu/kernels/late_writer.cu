// Lets the next kernel start at once, and only much later copies `words` words and the counts.

#include "device/pdl.cuh"

using namespace warpkiln::device;

extern "C" __global__ void late_writer(u32* input, const u32* final_input, int words, int* counts,
                                       const int* final_counts, int experts) {
  let_next_kernel_start();
  // Leaves the old counts in this SM's L1, where a careless reader would find them.
  int old_count = 0;
  asm volatile("ld.global.ca.s32 %0, [%1];" : "=r"(old_count) : "l"(counts) : "memory");
  const i64 start = clock64();
  while (clock64() - start < 1000000 + (old_count & 1)) {
  }
  if (blockIdx.x != 0) return;
  for (u32 i = threadIdx.x; i < words; i += blockDim.x) input[i] = final_input[i];
  for (u32 i = threadIdx.x; i < experts; i += blockDim.x) counts[i] = final_counts[i];
}
