// The tuner and the records on a real GPU.

#include <map>
#include <numeric>

#include "generator/cross_product.hpp"
#include "runtime/deploy/manifest_text.hpp"
#include "runtime/parallel.hpp"
#include "runtime/runtime_state.hpp"
#include "tests/gpu/gpu.hpp"
#include "tests/support/scratch.hpp"
#include "tools/precompile.hpp"
#include "tools/workloads/operator_tuning.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;
using namespace warpkiln::tools;

namespace {

constexpr int count = 1000;

struct Vector {
  DeviceBuffer buffer{count * sizeof(float)};
  Tensor tensor = Tensor::contiguous(buffer.data(), DType::fp32, {count});

  std::vector<float> read() const {
    std::vector<float> values(count);
    buffer.read(values.data(), {0, count * sizeof(float)});
    return values;
  }
};

struct Fixture {
  Scratch scratch;
  Runtime runtime = gpu_runtime({.records = scratch.path() / "tuning.json"});
  Template kernel =
      embedded_template(embedded_test_kernels(), "scale_rows")
          .with_space({{{"MODE", {"slow", "wrong", "skips", "overruns", "broken", "fast"}}}});
  LaunchConfig config{.grid = 4, .block = 256};
  TuningLaunch launch{.size = count, .config = [this](const Parameters&) { return config; }};
  Vector in;
  Vector out;

  Fixture() {
    std::vector<float> values(count);
    std::ranges::iota(values, 1);
    in.buffer.write(values.data(), {0, count * sizeof(float)});
  }
};

}  // namespace

TEST_CASE_METHOD(Fixture, "a template is tuned on copies and wrong candidates are dropped") {
  const Vector& written = GENERATE(false, true) ? in : out;
  // The output already holds the right result, which must not excuse a skipped write.
  runtime.get(kernel).launch(config, in.tensor, out.tensor, count);
  const std::vector<float> before = written.read();
  const TuningResult result = runtime.tune(kernel, {}, launch, in.tensor, written.tensor, count);
  CHECK(written.read() == before);

  CHECK(to_string(result.best) == "MODE=fast");
  std::map<std::string, std::string> problems;
  for (const auto& candidate : result.candidates)
    problems[to_string(candidate.choice)] = candidate.problem;
  for (const char* mode : {"MODE=wrong", "MODE=skips", "MODE=overruns"}) {
    INFO(mode << ' ' << problems[mode]);
    CHECK(problems[mode].starts_with("wrong: argument 2 (out)"));
  }
  CHECK(problems["MODE=broken"].contains("scale_rows.cu(6): error"));

  const TunedKernel tuned = Runtime({.records = scratch.path() / "tuning.json"}).get_tuned(kernel);
  CHECK(tuned.for_size(513).parameters() == result.best);
  CHECK(tuned.for_size(512).parameters() == result.default_choice);
  CHECK(runtime.tune(kernel, {}, launch, in.tensor, written.tensor, count).candidates.empty());
}

TEST_CASE_METHOD(Fixture, "a manifest gets the winner of a search and none of the losers") {
  const auto manifest = scratch.path() / "run.json";
  const Runtime recording({.records = scratch.path() / "tuning.json", .record_manifest = manifest});
  recording.tune(kernel, {}, launch, in.tensor, out.tensor, count);
  recording.get_tuned(kernel);
  std::set<std::string> recorded;
  for (const ManifestEntry& entry : read_manifest(manifest)) {
    recorded.insert(to_string(entry.request.parameters));
  }
  CHECK(recorded == std::set<std::string>{"MODE=fast", "MODE=slow"});
}

TEST_CASE_METHOD(Fixture, "the tolerance decides what is still right") {
  launch.tolerance = 0;
  CHECK(to_string(runtime.tune(kernel, {}, launch, in.tensor, out.tensor, count).best) ==
        "MODE=slow");
}

TEST_CASE_METHOD(Fixture, "tuning is refused during a capture and the capture goes on") {
  const OwnedStream stream;
  config.stream = stream.get();
  const Graph graph(stream.get(), [&] {
    CHECK_ERROR(runtime.tune(kernel, {}, launch, in.tensor, out.tensor, count), TuningError,
                "being captured");
    runtime.get_tuned(kernel).for_size(count).launch(config, in.tensor, out.tensor, count);
  });
  graph.launch(stream.get());
  CHECK(out.read().back() == 2 * count);
  CHECK(scratch.files().empty());
}

TEST_CASE_METHOD(Fixture, "an operator's handle follows the records for its bucket alone") {
  const BucketJob job = plan_tuning(find_workload("silu_mul_quant"),
                                    {{"D", {512}}, {"E", {3}}, {"T", {9}}, {"ROWS", {5}}})
                            .at(0);
  const Parameters choice{{"BLOCK_SIZE_M", 4}, {"WARPS", 3}};
  runtime.state().records.put(
      {{Device::current().name(), "silu_mul_quant", job.kernel.revision(), job.shape, job.bucket},
       "sm_90a",
       choice});
  const auto silu = runtime.get(SiluMulQuant{.d = 512});
  const QuantTrial trial(runtime, {.parameters = {{"D", 512}}, .experts = 3, .capacity = 9},
                         {9, 0, 4}, 1);
  SiluMulQuantArgs args = trial.tensors().args();
  CHECK(silu.kernel_for(args).parameters() == merged(job.shape, choice));
  silu(args);
  check_right(trial);

  SECTION("another bucket") { args.hints.max_rows = 4; }
  SECTION("part of the GPU") { args.hints.max_sms = 4; }
  CHECK(silu.kernel_for(args).parameters() == silu.kernel().parameters());
}

TEST_CASE("every tuning candidate is right at awkward widths") {
  const Runtime runtime = gpu_runtime();
  const bool is_gated = GENERATE(true, false);
  const Template kernel = QuantProblem{.is_gated = is_gated}.kernel_template();
  std::vector<KernelRequest> cases;
  for (const int d : {128, 384, 768, 1408, 4224, 14336}) {
    for (const Parameters& choice : kernel.choices({{"D", d}}))
      cases.push_back({kernel, merged({{"D", d}}, choice)});
  }
  precompile(runtime, cases, Device::current().target(), default_jobs());
  for (const KernelRequest& each : cases) {
    check_run({.is_gated = is_gated, .parameters = each.parameters, .experts = 4, .capacity = 7},
              {7, 0, 1, 5});
  }
}
