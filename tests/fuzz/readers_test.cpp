#include "tests/fuzz/readers.hpp"

#include <array>
#include <random>

#include "runtime/cache/entry.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/stored_files.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;

namespace {

/// In the order of the readers.
const std::array<std::string, reader_count> samples{
    encode_entry({Digest::of("key"), "a label", {"an image", {13, 0}, {72, 8}}}), manifest_format_1,
    records_format_1,
    R"({"text_config": {"hidden_size": 256, "intermediate_size": 128, "num_experts": 8,
        "num_experts_per_tok": 2, "hidden_act": "silu", "head_dim": 64, "swiglu_limit": 10.0},
        "quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}})",
    "D=128,256 SCALE_FORMAT=ue8m0 EPS=1e-6,-0.5 IS_ON=true"};

const std::array<std::string, 14> awkward{
    "null", "[]",  "{}",   "-1",      "1e99",     "18446744073709551615", "true",
    "\"\"", "0.5", "\xff", "\\u0000", "\"../x\"", std::string(1, '\0'),   std::string(99, '[')};

class Mutator {
 public:
  std::string mutate(std::string bytes) {
    for (std::size_t edits = 1 + below(3); edits > 0 && !bytes.empty(); --edits) edit(bytes);
    return bytes;
  }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }

  void edit(std::string& bytes) {
    const std::size_t at = below(bytes.size());
    const std::size_t kind = below(6);
    if (kind == 0) bytes[at] = static_cast<char>(random_());
    if (kind == 1) bytes.erase(at, below(20));
    if (kind == 2) bytes.insert(at, bytes.substr(below(bytes.size()), below(40)));
    if (kind == 3) bytes.resize(at);
    // Another value in the place of one, which mostly leaves the syntax whole.
    if (const std::size_t start = bytes.find_first_of(":=", at); kind > 3 && start < bytes.size()) {
      bytes.replace(start + 1, bytes.find_first_of(",}", start) - start - 1,
                    awkward.at(below(awkward.size())));
    }
  }

  std::mt19937 random_{1};
};

}  // namespace

TEST_CASE("each reader takes or refuses whatever it is given") {
  const int index = GENERATE(0, 1, 2, 3, 4);
  const auto reader = static_cast<Reader>(index);
  REQUIRE(read_with(reader, samples.at(index)));
  constexpr int trials = 10000;
  int taken = 0;
  Mutator mutator;
  for (int trial = 0; trial < trials; ++trial) {
    const std::string bytes = mutator.mutate(samples.at(index));
    INFO(bytes);
    taken += read_with(reader, bytes) ? 1 : 0;
  }
  CHECK(taken > trials / 200);
  CHECK(taken < trials);
}
