#include "tools/workloads/operator_tuning.hpp"

#include "tests/support/catch.hpp"
#include "warpkiln/errors.hpp"

using namespace warpkiln;
using namespace warpkiln::tools;

namespace {

std::vector<BucketJob> plan(std::string_view name, const std::vector<std::string>& words) {
  return plan_tuning(find_workload(name), parse_axes(words));
}

}  // namespace

TEST_CASE("cases that the host cannot tell apart are tuned together") {
  const auto masked = plan("silu_mul_quant", {"D=768,2048"});
  REQUIRE(masked.size() == 2);
  CHECK(to_string(masked[0].bucket) == "experts=64 rows=32768");
  CHECK(masked[0].cases.size() == 8);
  const auto plain = plan("quantize", {"ROWS=100,128,129"});
  REQUIRE(plain.size() == 2);
  CHECK(plain[0].cases.size() == 2);
}

TEST_CASE("even routing is guarded by skewed routing and every guard is in the bucket") {
  for (const BucketJob& job :
       plan("silu_mul_quant", {"ROUTING=even,plain", "ROWS=0,100", "K=0,6"})) {
    for (const Parameters& asked : job.cases) {
      int skewed = 0;
      for (const Parameters& guard : job.workload->lookalikes(asked)) {
        CHECK(job.workload->schema.accepts(guard));
        CHECK(job.workload->bucket(guard) == job.bucket);
        skewed += static_cast<int>(guard.at("ROUTING") == "zipf");
      }
      CHECK(skewed == (asked.at("ROUTING") == "even" ? 1 : 0));
    }
  }
}

TEST_CASE("a tunable axis replaces its values in the space") {
  const auto jobs = plan("quantize", {"ROWS=1", "WARPS=3,5", "BLOCK_SIZE_M=1"});
  REQUIRE(jobs.size() == 1);
  CHECK(jobs[0].kernel.choices(jobs[0].shape).size() == 3);
  CHECK_ERROR(plan("quantize", {"WARPS=33"}), InvalidArgument, "WARPS is 33");
}

TEST_CASE("the routed layer has a job for each GEMM, in the bucket of its real rows") {
  const auto jobs = plan("fused_moe", {"ROWS=1000", "E=32", "RANKS=4"});
  REQUIRE(jobs.size() == 2);
  CHECK(jobs[0].shape.at("ROW_LAYOUT") == Value("routed_down"));
  CHECK(jobs[1].shape.at("ROW_LAYOUT") == Value("routed_few"));
  CHECK(to_string(jobs[1].bucket) == "expected_m=64 experts=32");
  CHECK(plan("fused_moe", {"ROWS=1025"}).at(0).shape.at("ROW_LAYOUT") == Value("routed_up"));
  CHECK(plan("fused_moe", {"ROWS=1"}).empty());
}

TEST_CASE("the layer has a job for each GEMM and is guarded against a wrong hint") {
  const auto jobs = plan("masked_moe", {"H=7168", "ROWS=384", "E=32"});
  REQUIRE(jobs.size() == 2);
  CHECK(jobs[0].shape.at("K") == Value(7168));
  CHECK(jobs[1].shape.at("N") == Value(7168));
  CHECK(to_string(jobs[0].bucket) == "expected_m=16 experts=32");
  const auto guards = jobs[0].workload->lookalikes(jobs[0].cases.front());
  CHECK(guards.back().at("ROWS") == Value(4 * 384));
  for (const Parameters& guard : guards) CHECK(jobs[0].workload->bucket(guard) == jobs[0].bucket);
}
