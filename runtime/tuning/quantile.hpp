#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace warpkiln {

/// The sample that is nearest to `share` of the way from the least to the greatest.
inline double quantile(std::vector<double> samples, double share) {
  std::ranges::sort(samples);
  return samples.at(std::lround(share * static_cast<double>(samples.size() - 1)));
}

inline double median(const std::vector<double>& samples) { return quantile(samples, 0.5); }

}  // namespace warpkiln
