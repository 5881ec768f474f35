#pragma once

#include <algorithm>
#include <vector>

namespace warpkiln::tools {

/// The middle one of an odd number of samples.
inline double median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return samples.at(samples.size() / 2);
}

}  // namespace warpkiln::tools
