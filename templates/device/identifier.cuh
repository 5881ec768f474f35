#pragma once

namespace warpkiln::device {

/// The type of a parameter such as SCALE_FORMAT=ue8m0. It compares with a string literal at
/// compile time and can be a template argument.
template <int Size>
struct Identifier {
  char text[Size]{};

  __host__ __device__ constexpr Identifier(const char (&literal)[Size]) {
    for (int i = 0; i < Size; ++i) text[i] = literal[i];
  }

  template <int OtherSize>
  __host__ __device__ constexpr bool operator==(const char (&literal)[OtherSize]) const {
    bool equal = Size == OtherSize;
    for (int i = 0; equal && i < Size; ++i) equal = text[i] == literal[i];
    return equal;
  }
};

}  // namespace warpkiln::device
