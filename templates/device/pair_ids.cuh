#pragma once

#include "args/pair_args.hpp"
#include "device/identifier.cuh"
#include "device/types.cuh"

namespace warpkiln::device {

/// The local experts of pairs `first`, `first + step` and so on. A pair that is dropped, or not
/// before `end`, gets no_expert.
template <Identifier IdType, u32 TopK, u32 Count>
WARPKILN_DEVICE void load_experts(u32 (&experts)[Count], const PairIds& from, u32 first, u32 step,
                                  u32 end) {
  using Id = Choose<IdType == "int64", u64, u32>;
  const Id* const given = static_cast<const Id*>(from.ids);
  Id ids[Count];
  if (Count > 1 && from.stride == TopK) {
#pragma unroll
    for (u32 i = 0; i < Count; ++i)
      ids[i] = first + i * step < end ? given[u64{first} + u64{i} * step] : ~Id{};
  } else {
#pragma unroll
    for (u32 i = 0; i < Count; ++i) {
      const u32 pair = first + i * step;
      ids[i] = pair < end ? given[pair / TopK * from.stride + pair % TopK] : ~Id{};
    }
  }
#pragma unroll
  for (u32 i = 0; i < Count; ++i) experts[i] = ids[i] < from.global_experts ? ids[i] : no_expert;
  if (from.expert_map == nullptr) return;
#pragma unroll
  for (u32& expert : experts) expert = expert == no_expert ? no_expert : from.expert_map[expert];
#pragma unroll
  for (u32& expert : experts) expert = expert < from.experts ? expert : no_expert;
}

}  // namespace warpkiln::device
