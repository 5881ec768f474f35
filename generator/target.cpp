#include "generator/target.hpp"

#include <fmt/format.h>

#include "generator/schema.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln {

const Target& find_target(std::string_view name) {
  return find_named(targets, name, "target", &Target::name);
}

const Target& target_for(Version compute_capability) {
  std::vector<std::string> supported;
  for (const Target& target : targets) {
    if (target.compute_capability == compute_capability) return target;
    supported.push_back(target.compute_capability.text());
  }
  throw Unavailable(fmt::format("the GPU has compute capability {}, but warpkiln needs {}",
                                compute_capability.text(), alternatives(supported)));
}

}  // namespace warpkiln
