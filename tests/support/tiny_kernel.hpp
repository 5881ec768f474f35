#pragma once

#include "generator/program.hpp"

namespace warpkiln::testing {

/// Writes its parameter VALUE. Compiles in a few milliseconds.
inline Template tiny_kernel() {
  return Template::from_source("tiny",
                               R"(extern "C" __global__ void tiny(int* out) { *out = VALUE; })");
}

inline Program tiny_program(int value = 1, std::string_view target = "sm_90a") {
  return make_program(tiny_kernel(), {{"VALUE", value}}, find_target(target));
}

}  // namespace warpkiln::testing
