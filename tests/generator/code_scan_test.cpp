#include "generator/code_scan.hpp"

#include <random>

#include "tests/support/catch.hpp"

using namespace warpkiln;
using Names = std::vector<std::string>;

TEST_CASE("includes are found outside comments and literals") {
  const std::string text = R"code(#include "a.cuh"
  # include <b/c.h> // why
/* before */ #include "d.cuh"
// #include "comment.cuh" \
#include "continued.cuh"
/*
#include "block.cuh"
*/
auto raw = R"x(
#include "raw.cuh" )"
)x";
int big = 1'000; char quote = '"'; // '
#error don't
#include HEADER
#include "e.cuh"
)code";
  Names names;
  for (const IncludeLine& include : find_includes(text)) {
    names.push_back(text.substr(include.begin, include.end - include.begin) + '|' + include.name);
  }
  CHECK(names == Names{"include \"a.cuh\"|a.cuh", "include <b/c.h>|b/c.h",
                       "include \"d.cuh\"|d.cuh", "include|", "include \"e.cuh\"|e.cuh"});
}

TEST_CASE("kernels are found with their namespaces and the names of their arguments") {
  const std::vector<KernelHeading> kernels = find_kernels(R"(
    #define KERNEL __global__ void macro()
    // __global__ void comment()
    using namespace other;
    namespace outer::inner { namespace {
    struct S { int a; };
    extern "C" __global__ void __launch_bounds__(f(1, 2), 3) __cluster_dims__(2)
        first(const float* __restrict__ x, int table[N], const __grid_constant__ S s) {}
    }}
    extern "C" { __launch_bounds__(32) __global__ void second(); }
    extern "C" __global__ void second() {})");
  REQUIRE(kernels.size() == 2);
  CHECK(kernels[0].scope + kernels[0].name == "outer::inner::first");
  CHECK(kernels[0].argument_names == Names{"x", "table", "s"});
  CHECK(kernels[1].scope + kernels[1].name == "second");
}

TEST_CASE("any jumble of fragments is scanned within its bounds") {
  const Names fragments{"#",  "include", "\"",  "<", ">", "\n", "\\",          "/*",
                        "*/", "//",      "R\"", "(", ")", "[",  "]",           "{",
                        "}",  "'",       "1",   "k", " ", ",",  "__global__ ", "namespace "};
  std::mt19937 random(1);
  for (int trial = 0; trial < 5000; ++trial) {
    std::string text;
    for (int i = 0; i < trial % 24; ++i) text += fragments[random() % fragments.size()];
    std::size_t done = 0;
    for (const IncludeLine& include : find_includes(text)) {
      INFO(text);
      REQUIRE((done <= include.begin && include.begin < include.end && include.end <= text.size()));
      done = include.end;
    }
    for (const KernelHeading& kernel : find_kernels(text)) {
      REQUIRE(text.contains(kernel.name));
    }
  }
}
