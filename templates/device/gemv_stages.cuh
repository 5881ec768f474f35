#pragma once

#include "device/fp8.cuh"
#include "device/memory.cuh"
#include "device/pair_ids.cuh"
#include "device/pdl.cuh"
#include "device/scale_layout.cuh"
#include "device/swiglu.cuh"

// The two stages of pair_gemv. Each says which two sets of eight weight rows a CTA takes, where
// each group along them is, and what becomes of their sums.
namespace warpkiln::device {

enum : u32 { gemv_half_rows = gemv_rows / 2, lane_values = group_size / warp_size };

struct GemvShape {
  u32 h;
  u32 d;
  u32 top_k;
};

struct GroupPlace {
  bool is_real;
  u32 expert;
  u32 group;
  u32 input_row;
  float weight;

  WARPKILN_DEVICE u32 lane_column() const {
    return group * group_size + lane_index() * lane_values;
  }
};

/// Eight gate rows and their up rows, for one pair. Pairs are the fastest index of the grid, so
/// that those of one expert meet in L2.
template <GemvShape Shape, Identifier IdType, Identifier Format, Identifier Input,
          Identifier Layout>
class UpStage {
 public:
  enum : u32 {
    groups = Shape.h / group_size,
    second_half = Shape.d,
    most_in_flight = 2,
  };

  /// Two pairs of bf16, or four codes and the word of their scale.
  struct alignas(8) Inputs {
    u32 words[2];
  };

  WARPKILN_DEVICE explicit UpStage(const GemvArgs& args)
      : args_(args), pair_(blockIdx.x % args.ids.pairs), slab_(blockIdx.x / args.ids.pairs) {
    wait_for_earlier_kernels();
    let_next_kernel_start();
    u32 experts[1];
    load_experts<IdType, Shape.top_k>(experts, args.ids, pair_, 0, args.ids.pairs);
    expert_ = from_first_lane(experts[0]);
  }

  WARPKILN_DEVICE bool is_idle() const { return expert_ == no_expert; }
  WARPKILN_DEVICE u32 first_row() const { return slab_ * gemv_half_rows; }
  WARPKILN_DEVICE void wait_for_inputs() const {}

  WARPKILN_DEVICE GroupPlace place(u32 index) const {
    return {index < groups, expert_, index, pair_ / Shape.top_k, 1};
  }

  WARPKILN_DEVICE void load(Inputs& inputs, const GroupPlace& at) const {
    using Element = Choose<Input == "fp8", u8, u16>;
    const void* const values =
        element_at<const Element>(args_.x, 0, at.input_row, at.lane_column());
    if constexpr (Input == "fp8") {
      inputs = {*static_cast<const u32*>(values),
                *scale_word<Layout>(args_.x_scales, 0, at.input_row, at.group)};
    } else {
      inputs = *static_cast<const Inputs*>(values);
    }
  }

  static WARPKILN_DEVICE QuantizedGroup quantize(const Inputs& inputs, u32 group) {
    const auto [low, high] = inputs.words;
    if constexpr (Input == "fp8") {
      return {low, scale_in_word<Layout>(high, group)};
    } else {
      return quantize_in_warp<Format, true>(
          {first_of(low), second_of(low), first_of(high), second_of(high)});
    }
  }

  WARPKILN_DEVICE void store(u32 row, float gate, float up) const {
    float unused = 0;
    swiglu(to_bf16_pair(gate, 0), to_bf16_pair(up, 0), to_bf16_pair(args_.limit, args_.limit),
           args_.activations[u64{pair_} * Shape.d + first_row() + row], unused);
  }

 private:
  const GemvArgs& args_;
  u32 pair_;
  u32 slab_;
  u32 expert_;
};

/// Sixteen rows of each of a token's experts, end to end. The first stage lets it start only after
/// its own wait, so it reads the routing and its first weights at once.
template <GemvShape Shape, Identifier IdType, Identifier Format>
class DownStage {
 public:
  enum : u32 {
    slot_groups = Shape.d / group_size,
    groups = Shape.top_k * slot_groups,
    second_half = gemv_half_rows,
    most_in_flight = 4,
  };

  struct Inputs {
    u32 words[lane_values];
  };

  WARPKILN_DEVICE explicit DownStage(const GemvArgs& args)
      : args_(args),
        token_(blockIdx.x % (args.ids.pairs / Shape.top_k)),
        slab_(blockIdx.x / (args.ids.pairs / Shape.top_k)) {
    load_experts<IdType, Shape.top_k>(lane_expert_, args.ids, token_ * Shape.top_k + lane_index(),
                                      0, (token_ + 1) * Shape.top_k);
    if (lane_index() < Shape.top_k)
      lane_weight_ = *element_at<const float>(args.topk_weights, 0, token_, lane_index());
  }

  WARPKILN_DEVICE bool is_idle() const { return false; }
  WARPKILN_DEVICE u32 first_row() const { return slab_ * gemv_rows; }

  WARPKILN_DEVICE void wait_for_inputs() const {
    wait_for_earlier_kernels();
    let_next_kernel_start();
  }

  WARPKILN_DEVICE GroupPlace place(u32 index) const {
    const u32 slot = index / slot_groups;
    const u32 expert = __shfl_sync(all_lanes, lane_expert_[0], static_cast<int>(slot));
    return {index < groups && expert != no_expert, expert, index % slot_groups,
            token_ * Shape.top_k + slot,
            __shfl_sync(all_lanes, lane_weight_, static_cast<int>(slot))};
  }

  WARPKILN_DEVICE void load(Inputs& inputs, const GroupPlace& at) const {
    load_global_16_bytes(inputs.words,
                         args_.activations + u64{at.input_row} * Shape.d + at.lane_column());
  }

  static WARPKILN_DEVICE QuantizedGroup quantize(const Inputs& inputs, u32 /*group*/) {
    float values[lane_values];
    memcpy(values, inputs.words, sizeof values);
    return quantize_in_warp<Format, false>(values);
  }

  WARPKILN_DEVICE void store(u32 row, float upper, float lower) const {
    u16* const out = element_at<u16>(args_.out, 0, token_, first_row() + row);
    const u32 pair = to_bf16_pair(upper, lower);
    out[0] = pair;
    out[gemv_half_rows] = pair >> 16;
  }

 private:
  const GemvArgs& args_;
  u32 token_;
  u32 slab_;
  u32 lane_expert_[1];
  float lane_weight_ = 0;
};

}  // namespace warpkiln::device
