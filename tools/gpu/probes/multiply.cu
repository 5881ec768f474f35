// Keeps the tensor cores busy with random FP8 values that are already in shared memory.

#include "device/wgmma.cuh"

using namespace warpkiln::device;

/// Each warpgroup makes `products` products of 64 x 128 x 128.
extern "C" __global__ void __launch_bounds__(512)
    multiply(const u32* random, int products, float* sink) {
  constexpr u32 matrix_words = 128 * 128 / 4;
  __shared__ __align__(1024) u32 matrices[2][matrix_words];
  for (u32 i = threadIdx.x; i < 2 * matrix_words; i += blockDim.x) {
    matrices[i / matrix_words][i % matrix_words] = random[i];
  }
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  float sum = 0;
  for (int i = 0; i < products; ++i) {
    Fragment product;
    start_product(product, matrix_address(&matrices[0][i % 2 * matrix_words / 2]),
                  matrix_address(matrices[1]));
    finish_product(product);
    sum += product.values[0];
  }
  *sink = sum;
}
