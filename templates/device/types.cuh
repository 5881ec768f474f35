#pragma once

#define WARPKILN_DEVICE __device__ __forceinline__

namespace warpkiln::device {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

template <bool TakesFirst, typename First, typename Second>
struct Choice {
  using Type = First;
};

template <typename First, typename Second>
struct Choice<false, First, Second> {
  using Type = Second;
};

/// std::conditional_t.
template <bool TakesFirst, typename First, typename Second>
using Choose = typename Choice<TakesFirst, First, Second>::Type;

template <typename To, typename From>
WARPKILN_DEVICE To bit_cast(From value) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
  memcpy(&result, &value, sizeof(To));
  return result;
}

__host__ __device__ constexpr u32 ceil_div(u32 value, u32 divisor) {
  return (value + divisor - 1) / divisor;
}

__host__ __device__ constexpr u32 round_up(u32 value, u32 multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace warpkiln::device
