#include "tools/axes.hpp"

#include "generator/declaration.hpp"
#include "tests/support/catch.hpp"
#include "warpkiln/errors.hpp"

using namespace warpkiln;
using namespace warpkiln::tools;

namespace {

Sweep sweep(const std::vector<std::string>& words, const Axes& defaults = {}) {
  return expand(find_kernel("quantize").schema, parse_axes(words), defaults);
}

}  // namespace

TEST_CASE("the last axis varies fastest and repeated values count once") {
  std::string order;
  for (const Parameters& parameters : sweep({"WARPS=1,2,1", "D=128,256"}).cases) {
    order += parameters.at("WARPS").text() + ':' + parameters.at("D").text() + ' ';
  }
  CHECK(order == "1:128 1:256 2:128 2:256 ");
}

TEST_CASE("a ruled-out combination is skipped only if each of its values has another") {
  const Sweep mixed = sweep({"SCALE_FORMAT=fp32,ue8m0", "SCALE_LAYOUT=row_major,packed"});
  CHECK(mixed.cases.size() == 3);
  CHECK(mixed.skipped == 1);
  CHECK_ERROR(sweep({"SCALE_LAYOUT=row_major,packed"}), InvalidArgument, "packed needs");
  CHECK_ERROR(sweep({"SCALE_FORMAT=fp32,ue8m0", "SCALE_LAYOUT=packed"}), InvalidArgument,
              "packed needs");
}

TEST_CASE("given axes replace default ones") {
  const Axes defaults{{"D", {128, 256}}, {"SCALE_FORMAT", {"fp32", "ue8m0"}}};
  CHECK(sweep({}, defaults).cases.size() == 4);
  CHECK(sweep({"D=512", "SCALE_LAYOUT=packed"}, defaults).cases.size() == 1);
}

TEST_CASE("a malformed axis is named") {
  CHECK_ERROR(sweep({"D"}), InvalidArgument, "expected NAME=VALUE");
  CHECK_ERROR(sweep({"=1"}), InvalidArgument, "expected NAME=VALUE");
  CHECK_ERROR(sweep({"D="}), InvalidArgument, "empty value");
  CHECK_ERROR(sweep({"D=128,"}), InvalidArgument, "empty value");
  CHECK_ERROR(sweep({"D=128;x"}), InvalidArgument, "in \"D=128;x\"");
  CHECK_ERROR(sweep({"D=128", "D=256"}), InvalidArgument, "given twice");
}
