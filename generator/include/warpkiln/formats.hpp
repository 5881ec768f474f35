#pragma once

#include <string_view>

namespace warpkiln {

/// fp32: absmax / 448. ue8m0: that, rounded up to a power of two.
enum class ScaleFormat { fp32, ue8m0 };

/// How scales lie in memory; see scale_tensor(). `packed` needs ScaleFormat::ue8m0.
enum class ScaleLayout { row_major, col_major, packed };

/// padded: a CTA for each row that could be real. persistent: a grid that fits the GPU at once.
enum class GridMode { padded, persistent };

/// The order of the keys in V^T. `permuted` is faster: within each 16, it holds the keys
/// 0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15.
enum class VLayout { plain, permuted };

/// The identifier that stands for the choice in a parameter.
std::string_view name_of(ScaleFormat format);
std::string_view name_of(ScaleLayout layout);
std::string_view name_of(GridMode mode);
std::string_view name_of(VLayout layout);

}  // namespace warpkiln
