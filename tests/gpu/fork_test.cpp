// Compile, then fork, then use the GPU in the child. A program of its own, because the parent must
// never have initialised the driver.

#include "runtime/cuda/device.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/child.hpp"
#include "tests/support/scratch.hpp"
#include "tools/workloads/quant_trial.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;

TEST_CASE("a child can use the GPU after its parent has compiled") {
  const int target_index = exit_status(
      start_child([] { return static_cast<int>(&Device::current().target() - targets.data()); }));
  if (target_index == child_threw) std::_Exit(WARPKILN_SKIPPED);

  const Scratch scratch;
  const Runtime runtime({.cache_dir = scratch.path()});
  const SiluMulQuant shape{.d = 256};
  REQUIRE(runtime.warm(shape, targets.at(target_index).name).origin == Origin::compiler);

  CHECK(exit_status(start_child([&] {
          if (runtime.get(shape).kernel().origin() != Origin::disk) return 1;
          const tools::QuantTrial trial(runtime, {.parameters = shape.parameters(), .capacity = 5},
                                        {}, 1);
          trial.launch();
          return trial.verify().passed ? 0 : 2;
        })) == 0);
}
