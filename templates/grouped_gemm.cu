// out[e] = tokens[e] weights[e]^T for the real rows of each expert, in block-scaled FP8 on Hopper.
//
// A cluster of two CTAs takes a tile of up to BLOCK_SIZE_M rows and 256 columns. In each CTA one
// warp follows the schedule, two load into a ring of stages, and two warpgroups multiply and store.

#include "device/gemm/epilogues.cuh"
#include "device/gemm/main_loop.cuh"
#include "device/gemm/operand_loads.cuh"
#include "device/gemm/tile_schedule.cuh"
#include "device/pdl.cuh"

using namespace warpkiln::device;

constexpr GemmShape shape{N, K, BLOCK_SIZE_M};

using Epilogue =
    Choose<EPILOGUE == "bf16", Bf16Epilogue<shape>, SiluMulQuantEpilogue<shape, SCALE_FORMAT>>;
using Schedule = TileSchedule<shape, Choose<ROW_LAYOUT == "masked", RowCounts, RowEnds>,
                              GRID_MODE == "persistent">;
using Values = ValueLoader<shape, Epilogue>;
using Scales = ScaleLoader<shape, Epilogue, SCALE_LAYOUT>;
using Consumer = Multiplier<shape, SCALE_LAYOUT>;

enum : u32 { value_warp = consumer_warps, scale_warp, schedule_warp };

struct Shared {
  GemmStages<shape> stages;
  TileFeed feed;
  Epilogue::Shared epilogue;
  ExpertWindow windows[window_count(GemmTiling::max_experts)];

  /// By a warp.
  WARPKILN_DEVICE void init() {
    stages.ring.init(u32{Values::arrivals} + Scales::arrivals, Consumer::arrivals);
    feed.init(schedule_warp);
    epilogue.init();
    Barrier::publish_to_cluster();
  }
};
static_assert(sizeof(Shared) <= GemmTiling::shared_bytes);

/// Waits for the kernel before, and gives the warps that are not consumers the first tile.
///
/// The counts are usually final long before the tokens are. A guess from them fetches the first
/// weights into L2, which keeps memory busy between the two kernels.
WARPKILN_DEVICE GemmTile begin_schedule(const GemmArgs& args, Schedule& schedule, u32 warp) {
  constexpr bool starts_early = GRID_MODE == "persistent";
  GemmTile first{};
#pragma unroll 1
  for (bool is_guess = starts_early;; is_guess = false) {
    if (!is_guess) wait_for_earlier_kernels();
    schedule.scan();
    if (warp >= consumer_warps) first = schedule.begin();
    if (!is_guess) return first;
    const u32 step = warp - consumer_warps;
    if (first.rows > 0 && step < K / group_size) Values(args, first).prefetch_weights(step);
    __syncthreads();
  }
}

WARPKILN_DEVICE void consume(const GemmArgs& args, Shared& shared, u32 warp) {
  Consumer multiplier(shared.stages, warp);
  Epilogue epilogue(args, shared.epilogue, warp);
  TileFeed::Reader reader(shared.feed);
  for (GemmTile tile{}; reader.read(tile);) multiplier.multiply(tile, epilogue);
}

extern "C" __global__ void __cluster_dims__(GemmTiling::cluster_ctas, 1, 1)
    __launch_bounds__(GemmTiling::threads, 1) grouped_gemm(const __grid_constant__ GemmArgs args) {
  extern __shared__ __align__(1024) u8 shared_bytes[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_bytes);
  const u32 warp = warp_index();
  if (warp == 0) {
    prefetch_map(args.weights);
    prefetch_map(args.tokens);
    prefetch_map(args.few_tokens);
    shared.init();
  }
  arrive_in_cluster();
  Schedule schedule(args.rows, shared.windows);
  const GemmTile first = begin_schedule(args, schedule, warp);
  let_next_kernel_start();
  wait_for_cluster();

  if (warp < consumer_warps) {
    grow_registers_to<224>();
    consume(args, shared, warp);
  } else {
    shrink_registers_to<56>();
    if (warp == value_warp) run_loader<Values>(args, shared.stages, shared.feed);
    if (warp == scale_warp) run_loader<Scales>(args, shared.stages, shared.feed);
    if (warp == schedule_warp) {
      TileFeed::Writer writer(shared.feed);
      if (first.rows > 0) writer.write(first);
      schedule.write_later_tiles(writer);
      writer.write({});
    }
  }
  // The other CTA may still be signalling this one's barriers.
  arrive_in_cluster();
  wait_for_cluster();
}
