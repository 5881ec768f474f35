#pragma once

#include <string>

#include "generator/target.hpp"
#include "warpkiln/runtime.hpp"

namespace warpkiln {

/// A compiled kernel, as the compiler makes it and the cache keeps it.
struct Cubin {
  std::string image;
  Version compiler;
  KernelResources resources;
};

}  // namespace warpkiln
