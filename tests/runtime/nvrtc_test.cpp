#include "runtime/cuda/nvrtc.hpp"

#include "tests/support/catch.hpp"
#include "warpkiln/errors.hpp"

using namespace warpkiln;

namespace {

Cubin compile(const std::string& source, const Parameters& parameters = {}) {
  const Template kernel = Template::from_source("probe", source);
  return Nvrtc::instance().compile(make_program(kernel, parameters, find_target("sm_90a")));
}

}  // namespace

TEST_CASE("a compile error points at the template's own line") {
  CHECK_ERROR(compile("#include \"device/fp8.cuh\"\n\nint x = missing;\n", {{"N", 1}}),
              CompileError, "probe.cu(3): error");
}

TEST_CASE("every kind of parameter is a constant expression") {
  const Cubin cubin =
      compile(R"(
    static_assert(N == -3 && BIG == 1LL << 40 && EPS == 0.25F && ON);
    static_assert(MODE == "fast" && MODE != "fas" && MODE != "last");
    extern "C" __global__ void probe() {})",
              {{"N", -3}, {"BIG", 1LL << 40}, {"EPS", 0.25}, {"ON", true}, {"MODE", "fast"}});
  CHECK(cubin.image.starts_with("\177ELF"));
  CHECK(cubin.resources.registers > 0);
  CHECK(cubin.resources.local_bytes == 0);
}

TEST_CASE("spills are reported") {
  const Cubin cubin = compile(R"(
    extern "C" __global__ void __launch_bounds__(1024, 2) probe(volatile float* data) {
      float values[64];
      _Pragma("unroll") for (int i = 0; i < 64; ++i) values[i] = data[i];
      _Pragma("unroll") for (int i = 0; i < 64; ++i) data[i] = values[63 - i];
    })");
  CHECK(cubin.resources.registers == 32);
  CHECK(cubin.resources.local_bytes > 0);
}
