// A stable counting sort of the pairs by expert, each expert padded to whole blocks.
//
// The grid's warps take consecutive ranges of pairs. A CTA learns how many of each expert lie
// before and after its own: by counting them all itself, or from an earlier launch in which each
// CTA counted its range. So no CTA waits for another, and no order is left to atomics.

#include "device/pair_ids.cuh"
#include "device/pdl.cuh"
#include "device/warp.cuh"

using namespace warpkiln::device;

enum : u32 { threads = WARPS * warp_size, before_row = 0, after_row = WARPS + 1 };

/// A row for the CTAs before this one, one for each of its warps, and one for the CTAs after it.
/// A warp's cells hold counts at first, and then its next positions.
using Cells = u32[WARPS + align_extra_rows][E];

class Sorter {
 public:
  WARPKILN_DEVICE Sorter(const AlignArgs& args, Cells& cells)
      : args_(args),
        cells_(cells),
        own_cells_(cells[warp_ + 1]),
        begin_((blockIdx.x * WARPS + warp_) * args.warp_pairs),
        end_(min(begin_ + args.warp_pairs, args.ids.pairs)) {
#pragma unroll 1
    for (u32 expert = threadIdx.x; expert < E; expert += threads) {
#pragma unroll
      for (auto& row : cells) row[expert] = 0;
    }
    __syncthreads();
  }

  WARPKILN_DEVICE void run() {
    u32 first_experts[1];
    load(first_experts, begin_ + lane_index(), warp_size, end_);
    if (args_.step == AlignStep::count_and_place) {
      if (args_.ids.pairs > 4 * threads) {
        count_other_ctas<16>();
      } else if (args_.ids.pairs > threads || blockIdx.x > 0) {
        count_other_ctas<4>();
      }
    } else {
      count_later_own();
      if (args_.step == AlignStep::place) add_other_ctas();
    }
    if (first_experts[0] != no_expert) atomicAdd(&own_cells_[first_experts[0]], 1U);
    __syncthreads();
    if (args_.step == AlignStep::count) return publish_counts();
    const u32 used = find_starts();
    __syncthreads();
    place_own(first_experts[0]);
    if constexpr (OUTPUT == "tables") {
      fill_unused(used);
    } else {
      fill(args_.counters, 0, args_.counter_count, 0U);
    }
  }

 private:
  template <u32 Count>
  WARPKILN_DEVICE void load(u32 (&experts)[Count], u32 first, u32 step, u32 end) const {
    load_experts<ID_TYPE, TOP_K>(experts, args_.ids, first, step, end);
  }

  /// Each CTA has one pair a thread.
  template <u32 Batch>
  WARPKILN_DEVICE void count_other_ctas() const {
#pragma unroll 1
    for (u32 cta = 0; cta * threads < args_.ids.pairs; cta += Batch) {
      u32 experts[Batch];
      load(experts, cta * threads + threadIdx.x, threads, args_.ids.pairs);
#pragma unroll
      for (u32 i = 0; i < Batch; ++i) {
        if (experts[i] == no_expert || cta + i == blockIdx.x) continue;
        atomicAdd(&cells_[cta + i < blockIdx.x ? before_row : after_row][experts[i]], 1U);
      }
    }
  }

  WARPKILN_DEVICE void count_later_own() const {
    constexpr u32 count = 8;
#pragma unroll 1
    for (u32 first = begin_ + warp_size; first < end_; first += count * warp_size) {
      u32 experts[count];
      load(experts, first + lane_index(), warp_size, end_);
#pragma unroll
      for (const u32 expert : experts) {
        if (expert != no_expert) atomicAdd(&own_cells_[expert], 1U);
      }
    }
  }

  WARPKILN_DEVICE void publish_counts() const {
#pragma unroll 1
    for (u32 expert = threadIdx.x; expert < E; expert += threads) {
      u32 total = 0;
#pragma unroll
      for (u32 warp = 0; warp < WARPS; ++warp) total += cells_[warp + 1][expert];
      args_.cta_counts[blockIdx.x * E + expert] = total;
    }
  }

  /// Where threads outnumber the experts, several share the CTAs of one.
  WARPKILN_DEVICE void add_other_ctas() const {
    constexpr u32 sharers = threads > E ? threads / E : 1;
#pragma unroll 1
    for (u32 item = threadIdx.x; item < sharers * E; item += threads) {
      u32 before = 0;
      u32 after = 0;
#pragma unroll 1
      for (u32 first = item / E; first < gridDim.x; first += 32 * sharers) {
        const u32* const counts = args_.cta_counts + u64{first} * E + item % E;
#pragma unroll
        for (u32 i = 0; i < 32 * sharers; i += sharers) {
          const u32 count = first + i < gridDim.x ? counts[u64{i} * E] : 0;
          if (first + i < blockIdx.x) before += count;
          if (first + i > blockIdx.x) after += count;
        }
      }
      atomicAdd(&cells_[before_row][item % E], before);
      atomicAdd(&cells_[after_row][item % E], after);
    }
  }

  /// Turns the counts into positions, and writes what marks each expert's end. Returns the length.
  WARPKILN_DEVICE u32 find_starts() const {
    __shared__ u32 warp_lengths[2][WARPS];
    u32 length = 0;
#pragma unroll 1
    for (u32 turn = 0; turn < ceil_div(E, threads); ++turn) {
      const u32 expert = turn * threads + threadIdx.x;
      u32 offsets[WARPS];
      u32 total = 0;
      if (expert < E) {
        total = cells_[before_row][expert];
#pragma unroll
        for (u32 warp = 0; warp < WARPS; total += cells_[++warp][expert]) offsets[warp] = total;
        total += cells_[after_row][expert];
      }
      const u32 padded = round_up(total, BLOCK_SIZE_M);
      const u32 end_in_warp = inclusive_sum(padded);
      if (lane_index() == warp_size - 1) warp_lengths[turn % 2][warp_] = end_in_warp;
      __syncthreads();
      const u32 of_warp = lane_index() < WARPS ? warp_lengths[turn % 2][lane_index()] : 0;
      const u32 start = length + __reduce_add_sync(all_lanes, lane_index() < warp_ ? of_warp : 0) +
                        end_in_warp - padded;
      length += __reduce_add_sync(all_lanes, of_warp);
      if (total > 0) {
#pragma unroll
        for (u32 warp = 0; warp < WARPS; ++warp) cells_[warp + 1][expert] = start + offsets[warp];
      }
      if constexpr (OUTPUT == "tables") {
        pad(total < padded && (expert & pad_mask_) == blockIdx.x, start + total, start + padded);
      } else {
        if (blockIdx.x == 0 && expert < E) args_.row_ends[expert] = start + total;
      }
    }
    return length;
  }

  /// The warp fills the range of each lane that asks.
  WARPKILN_DEVICE void pad(bool asks, u32 begin, u32 end) const {
#pragma unroll 1
    for (u32 lanes = __ballot_sync(all_lanes, asks); lanes != 0; lanes &= lanes - 1) {
      const int lane = __ffs(static_cast<int>(lanes)) - 1;
      const u32 first = __shfl_sync(all_lanes, begin, lane) + lane_index();
      const u32 last = __shfl_sync(all_lanes, end, lane);
#pragma unroll
      for (u32 i = 0; i + 1 < BLOCK_SIZE_M; i += warp_size) {
        if (first + i < last) args_.sorted[first + i] = args_.ids.pairs;
      }
    }
  }

  /// The lanes with the same expert. A ballot for each bit is faster than match.any.
  static WARPKILN_DEVICE u32 lanes_like(u32 expert) {
    u32 lanes = __ballot_sync(all_lanes, expert != no_expert);
#pragma unroll
    for (u32 bit = 1; bit < E; bit *= 2) {
      const u32 ones = __ballot_sync(all_lanes, (expert & bit) != 0);
      lanes &= (expert & bit) != 0 ? ones : ~ones;
    }
    return lanes;
  }

  WARPKILN_DEVICE void place_own(u32 expert) const {
#pragma unroll 1
    for (u32 pair = begin_ + lane_index(); pair - lane_index() < end_; pair += warp_size) {
      u32 next[1];
      load(next, pair + warp_size, 0, end_);
      const u32 lanes = lanes_like(expert);
      u32 position = no_row;
      if (expert != no_expert) {
        position = own_cells_[expert] + __popc(lanes & ((1U << lane_index()) - 1));
        args_.sorted[position] = pair;
        if (OUTPUT == "tables" && position % BLOCK_SIZE_M == 0)
          args_.block_experts[position / BLOCK_SIZE_M] = expert;
      }
      if (OUTPUT != "tables" && pair < end_) args_.places[pair] = position;
      if (pair - lane_index() + warp_size >= end_) return;
      __syncwarp();
      if (expert != no_expert && lanes >> lane_index() == 1) own_cells_[expert] = position + 1;
      expert = next[0];
      __syncwarp();
    }
  }

  /// By the whole grid.
  template <typename Word>
  static WARPKILN_DEVICE void fill(Word* words, u32 begin, u32 end, Word value) {
#pragma unroll 1
    for (u32 i = begin + blockIdx.x * threads + threadIdx.x; i < end; i += gridDim.x * threads)
      words[i] = value;
  }

  WARPKILN_DEVICE void fill_unused(u32 used) const {
    fill(args_.num_padded, 0, 1, used);
    fill(args_.sorted, used, args_.sorted_length, args_.ids.pairs);
    fill(args_.block_experts, used / BLOCK_SIZE_M, args_.table_blocks, u32{no_expert});
  }

  u32 warp_ = warp_index();
  const AlignArgs& args_;
  Cells& cells_;
  u32* own_cells_;
  u32 begin_;
  u32 end_;
  /// A power of two of the CTAs share the padding.
  u32 pad_mask_ = (1U << (31 - __clz(static_cast<int>(gridDim.x)))) - 1;
};

extern "C" __global__ void __launch_bounds__(threads, 1)
    moe_align(const __grid_constant__ AlignArgs args) {
  extern __shared__ Cells cells[];
  Sorter sorter(args, *cells);
  wait_for_earlier_kernels();
  let_next_kernel_start();
  sorter.run();
}
