// The runtime on a real driver: loading, graphs, PDL, threads and contexts.

#include <atomic>

#include "runtime/cache/folder.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "runtime/kernel_interface.hpp"
#include "runtime/parallel.hpp"
#include "tests/gpu/allocations.hpp"
#include "tests/gpu/gpu.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/tiny_kernel.hpp"
#include "tools/gpu/probes.hpp"
#include "tools/workloads/routing.hpp"

// Makes a context that is not the primary one. Later versions of the call differ in their
// arguments.
extern "C" CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device);  // NOLINT

using namespace warpkiln;
using namespace warpkiln::testing;
using namespace warpkiln::tools;

namespace {

int run_tiny(const Kernel& kernel) {
  int value = 0;
  const DeviceBuffer out(sizeof value);
  kernel.launch({}, out.data());
  out.read(&value, {0, sizeof value});
  return value;
}

QuantProblem small_problem() { return {.parameters = {{"D", 512}}, .experts = 3, .capacity = 9}; }

}  // namespace

TEST_CASE("a kernel comes from the compiler and then from memory or a moved folder") {
  const Scratch scratch;
  const Runtime runtime = gpu_runtime({.cache_dir = scratch.path() / "first"});
  const Kernel compiled = runtime.get(tiny_kernel(), {{"VALUE", 7}});
  CHECK(compiled.origin() == Origin::compiler);
  CHECK(run_tiny(compiled) == 7);
  CHECK(runtime.get(tiny_kernel(), {{"VALUE", 7}}).origin() == Origin::memory);

  std::filesystem::rename(scratch.path() / "first", scratch.path() / "second");
  const Kernel moved =
      gpu_runtime({.cache_dir = scratch.path() / "second"}).get(tiny_kernel(), {{"VALUE", 7}});
  CHECK(moved.origin() == Origin::disk);
  CHECK(run_tiny(moved) == 7);
}

TEST_CASE("an entry that the driver rejects is rebuilt") {
  const Scratch scratch;
  const Runtime runtime = gpu_runtime({.cache_dir = scratch.path()});
  const std::string_view target = Device::current().target().name;
  const Cubin foreign =
      Nvrtc::instance().compile(tiny_program(3, target == "sm_89" ? "sm_90a" : "sm_89"));
  CacheFolder(scratch.path()).publish({tiny_program(3, target).key(), "", foreign});
  const Kernel kernel = runtime.get(tiny_kernel(), {{"VALUE", 3}});
  CHECK(kernel.origin() == Origin::compiler);
  CHECK(run_tiny(kernel) == 3);
}

TEST_CASE("a cache that cannot be made does not stop a launch") {
  int warnings = 0;
  const Runtime runtime = gpu_runtime(
      {.cache_dir = "/dev/null/cache", .on_warning = [&](std::string_view) { ++warnings; }});
  CHECK(run_tiny(runtime.get(tiny_kernel(), {{"VALUE", 4}})) == 4);
  CHECK(run_tiny(runtime.get(tiny_kernel(), {{"VALUE", 5}})) == 5);
  CHECK(warnings == 1);
}

TEST_CASE("driver errors are named") {
  const Runtime runtime = gpu_runtime();
  CHECK_ERROR(empty_kernel(runtime).launch({.block = 4096}), DriverError,
              "CUDA_ERROR_INVALID_VALUE");
}

TEST_CASE("a launch checks its arguments and may take all of an SM's shared memory", "[sanitize]") {
  const Kernel kernel = gpu_runtime().get(Template::from_source("far_end", R"(
    extern "C" __global__ void far_end(int* out, int last) {
      __shared__ volatile int fixed[100];
      extern __shared__ volatile int dynamic[];
      fixed[last % 100] = 3;
      dynamic[last] = 4;
      *out = fixed[last % 100] + dynamic[last];
    })"));
  const DeviceBuffer out(sizeof(int));
  const unsigned most = kernel.interface().max_shared_bytes;
  CHECK(most > 90 * 1024);
  CHECK_ERROR(kernel.launch({}, out.data()), InvalidArgument, "takes 2 arguments");
  CHECK_ERROR(kernel.launch({.shared_bytes = most + 1}, out.data(), 0), InvalidArgument,
              "shared_bytes");
  kernel.launch({.shared_bytes = most}, out.data(), most / 4 - 1);
  int sum = 0;
  out.read(&sum, {0, sizeof sum});
  CHECK(sum == 7);
}

TEST_CASE("first use inside a graph capture and replays that follow the counts") {
  const Scratch scratch;
  const Runtime cold = gpu_runtime({.cache_dir = scratch.path()});
  const QuantTrial trial(gpu_runtime(), small_problem(), {9, 0, 4}, 1);
  const OwnedStream stream;
  const Graph graph(stream.get(), [&] {
    const auto silu = cold.get(SiluMulQuant{.d = 512});
    CHECK(silu.kernel().origin() == Origin::compiler);
    silu(trial.tensors().args(), stream.get());
  });
  trial.tensors().write_counts({0, 0, 0});
  graph.launch(stream.get());
  CHECK(PoisonCounter(gpu_runtime()).count_unpoisoned(trial.tensors().q()) == 0);
  trial.tensors().write_counts({9, 0, 4});
  graph.launch(stream.get());
  check_right(trial);
}

TEST_CASE("a kernel before that triggers PDL at once and writes late changes nothing",
          "[sanitize]") {
  const Runtime runtime = gpu_runtime();
  const int experts = GENERATE(6, 200, 1500);
  const QuantProblem problem{
      .parameters = {{"D", 128},
                     {"GRID_MODE", GENERATE(as<const char*>(), "persistent", "padded")}},
      .experts = experts,
      .capacity = 4};
  std::vector<int> counts = route_rows(experts, 4, experts, 0, 1);
  counts.back() = 2;
  // What the counts hold until the writer is done.
  std::vector<int> early = counts;
  SECTION("the same") {}
  SECTION("zeros") { early.assign(experts, 0); }
  SECTION("garbage") { early.assign(experts, INT32_MAX); }
  SECTION("only the last differs") { early.back() = 3; }
  SECTION("only the first differs") { early.front() = (counts.front() + 1) % 4; }

  const QuantTrial source(runtime, problem, counts, 1);
  const QuantTrial trial(runtime, problem, counts, 1);
  const SiluMulQuantArgs from = source.tensors().args();
  const SiluMulQuantArgs to = trial.tensors().args();
  const Kernel writer = runtime.get(embedded_template(embedded_test_kernels(), "late_writer"));
  const QuantOperator silu = get_operator(runtime, problem);
  const OwnedStream stream;
  const auto launch_both = [&] {
    writer.launch(
        {.grid = static_cast<unsigned>(writer.sm_count()), .block = 128, .stream = stream.get()},
        to.gateup.data, from.gateup.data, experts * 4 * 128, to.masked_m->data, from.masked_m->data,
        experts);
    silu(to, stream.get());
  };
  const Graph graph(stream.get(), launch_both);
  for (const bool is_replay : {false, true}) {
    for (const DeviceBuffer* buffer :
         {&trial.tensors().input(), &trial.tensors().q(), &trial.tensors().scales()}) {
      buffer->fill(poison);
    }
    trial.tensors().write_counts(early);
    is_replay ? graph.launch(stream.get()) : launch_both();
    check_right(trial);
  }
}

TEST_CASE("many threads share one compile and one handle") {
  const Scratch scratch;
  const Runtime runtime = gpu_runtime({.cache_dir = scratch.path()});
  constexpr unsigned threads = 16;
  std::vector<QuantTrial> trials;
  trials.reserve(threads);
  for (unsigned i = 0; i < threads; ++i) {
    trials.emplace_back(gpu_runtime(), small_problem(), route_rows(3, 9, 12, 0, i), i);
  }
  std::atomic<int> compiles = 0;
  parallel_for(threads, threads, [&](std::size_t) {
    if (runtime.get(SiluMulQuant{.d = 512}).kernel().origin() == Origin::compiler) ++compiles;
  });
  CHECK(compiles == 1);

  // These threads have no context. Half of them use the default stream, which needs one.
  const auto silu = runtime.get(SiluMulQuant{.d = 512});
  const std::vector<OwnedStream> streams(threads);
  parallel_for(threads, threads, [&](std::size_t i) {
    for (int repeat = 0; repeat < 50; ++repeat) {
      silu(trials[i].tensors().args(), i % 2 == 0 ? streams[i].get() : nullptr);
    }
  });
  for (const QuantTrial& trial : trials) check_right(trial);
}

TEST_CASE("a handle outlives its runtime and works in a second context") {
  const auto silu = gpu_runtime().get(SiluMulQuant{.d = 512});
  const auto check_here = [&] {
    const QuantTrial trial(Runtime(), small_problem(), {1, 9, 3}, 1);
    silu(trial.tensors().args());
    check_right(trial);
  };
  CUcontext second = nullptr;
  WARPKILN_DRIVER(cuCtxCreate_v2)(&second, 0, Device::current().handle());
  check_here();
  CHECK(Runtime().get(SiluMulQuant{.d = 512}).kernel().origin() == Origin::memory);
  WARPKILN_DRIVER(cuCtxDestroy)(second);
  check_here();
}

TEST_CASE("a launch allocates nothing") {
  const auto silu = gpu_runtime().get(SiluMulQuant{.d = 512});
  const QuantTrial trial(Runtime(), small_problem(), {1, 9, 3}, 1);
  const SiluMulQuantArgs args = trial.tensors().args();
  const std::size_t start = allocations();
  silu(args);
  const std::size_t made = allocations() - start;
  CHECK(start > 0);
  CHECK(made == 0);
  check_right(trial);
}
