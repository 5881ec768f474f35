// Q, K and V from bf16 to what attention takes. The scales need a first pass over the inputs, so
// the host launches this once for each QkvStep.

#include "device/pdl.cuh"
#include "device/qkv/write.cuh"

using namespace warpkiln::device;

extern "C" __global__ void __launch_bounds__(qkv_threads, CTAS_PER_SM)
    quantize_qkv(const __grid_constant__ QkvArgs args) {
  __shared__ __align__(16) ChannelSurvey shared[piece_values * qkv_threads];
  static_assert(sizeof shared == QkvTiling::chunk_values);
  wait_for_earlier_kernels();
  let_next_kernel_start();
  if (args.step == QkvStep::survey) {
    if (blockIdx.x == 0 && threadIdx.x == 0 && args.tickets != nullptr) *args.tickets = 0;
    survey_chunk<HEAD_DIM>(args, shared);
  } else if (args.step == QkvStep::bound) {
    bound_head<HEAD_DIM>(args, shared);
  } else if (args.step == QkvStep::pool) {
    pool_bounds(args);
  } else {
    write_chunk<HEAD_DIM>(args, shared);
  }
}
