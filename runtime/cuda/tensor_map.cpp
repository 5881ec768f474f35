#include "runtime/cuda/tensor_map.hpp"

#include "runtime/cuda/driver.hpp"

namespace warpkiln {

device::TensorMap encode_tensor_map(const BoxLayout& layout) {
  static_assert(sizeof(device::TensorMap) == sizeof(CUtensorMap));
  std::array<cuuint64_t, 5> extents{};
  std::array<cuuint64_t, 5> strides{};
  std::array<cuuint32_t, 5> box{};
  constexpr std::array<cuuint32_t, 5> steps{1, 1, 1, 1, 1};
  for (unsigned axis = 0; axis < layout.rank; ++axis) {
    extents[axis] = layout.axes[axis].extent;
    strides[axis] = layout.axes[axis].stride;
    box[axis] = layout.axes[axis].box;
  }
  device::TensorMap map;
  WARPKILN_DRIVER(cuTensorMapEncodeTiled)
  (reinterpret_cast<CUtensorMap*>(&map), CU_TENSOR_MAP_DATA_TYPE_UINT8, layout.rank,
   const_cast<void*>(layout.data), extents.data(), &strides[1], box.data(), steps.data(),
   CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
   CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return map;
}

}  // namespace warpkiln
