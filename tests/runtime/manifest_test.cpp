#include <cerrno>
#include <regex>

#include "runtime/deploy/manifest_recorder.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/child.hpp"
#include "tests/support/faults.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/stored_files.hpp"
#include "tests/support/tiny_kernel.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;
namespace fs = std::filesystem;

namespace {

const Target& hopper() { return find_target("sm_90a"); }

ManifestEntry tiny_entry(int value) { return {{tiny_kernel(), {{"VALUE", value}}}, &hopper()}; }

std::string key_of(const KernelRequest& request) {
  return make_program(request.kernel, request.parameters, hopper()).key().hex();
}

std::string changed(const std::string& pattern, const std::string& replacement) {
  return std::regex_replace(manifest_format_1, std::regex(pattern), replacement);
}

struct Fixture {
  Scratch scratch;
  fs::path path = scratch.path() / "run.json";
  std::vector<std::string> warnings;
  ManifestRecorder recorder{
      path, {.on_warning = [this](std::string_view text) { warnings.emplace_back(text); }}};
};

}  // namespace

TEST_CASE("a manifest of format 1 reads whole and is written back the same") {
  const std::vector<ManifestEntry> entries = decode_manifest(manifest_format_1);
  REQUIRE(entries.size() == 2);
  CHECK(to_string(entries[0].request.parameters) == "D=256 SCALE_FORMAT=ue8m0");
  CHECK(to_string(entries[1].request.parameters) == "IS_ON=true VALUE=2.0");
  CHECK(entries[1].target == &hopper());
  CHECK(with_entries("", entries) == manifest_format_1);
}

TEST_CASE("a template comes back from a manifest with its key and revision and without its files") {
  std::string text;
  std::optional<KernelRequest> original;
  {
    const Scratch scratch;
    fs::create_directory(scratch.path() / "inner");
    write_bytes(scratch.path() / "inner/a.cuh", "#pragma once\r\n#include \"../b.cuh\"\r\n");
    write_bytes(scratch.path() / "b.cuh", "// caf\xe9\n#include \"inner/a.cuh\"");
    write_bytes(scratch.path() / "caf\xe9.cu",
                "#include \"inner/a.cuh\"\n#include \"device/fp8.cuh\"\n#if 0\n#include OTHER\n"
                "#endif\nnamespace n { extern \"C\" __global__ void mine(int* out) {} }");
    original.emplace(
        KernelRequest{Template::from_file(scratch.path() / "caf\xe9.cu"), {{"X", 1.0}}});
    text = with_entries("", std::vector<ManifestEntry>{{*original, &hopper()}});
    CHECK_FALSE(text.contains(scratch.path().string()));
  }
  const KernelRequest restored = decode_manifest(text).at(0).request;
  CHECK(key_of(restored) == key_of(*original));
  CHECK(restored.kernel.revision() == original->kernel.revision());
}

TEST_CASE("a manifest with a BOM and CRLF is the same") {
  const auto entries = decode_manifest("\xef\xbb\xbf" + changed("\n", "\r\n"));
  CHECK(with_entries("", entries) == manifest_format_1);
}

TEST_CASE("a target takes its own entries or else all") {
  const std::vector<ManifestEntry> entries{
      tiny_entry(1), tiny_entry(1), {tiny_entry(2).request, &find_target("sm_89")}};
  CHECK(requests_for(entries, hopper()).size() == 1);
  CHECK(requests_for(entries, find_target("sm_120")).size() == 2);
}

TEST_CASE_METHOD(Fixture, "a bad manifest is named with its fault and never overwritten") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>(
      {{manifest_format_1.substr(0, 100), "it is not JSON"},
       {"[]", "not a JSON object"},
       {records_format_1, "'kernels' not found"},
       {changed("\"format\": 1", "\"format\": 2"), "format 2, but this version reads format 1"},
       {changed("256", "100"), "kernel 1: quantize: D"},
       {changed("256", "18446744073709551615"), "out of range"},
       {changed("\"quantize\"", "\"../../x\""), "unknown kernel"},
       {changed("sm_90a", "../sm_90a"), "unknown target"},
       {changed("2\\.0", "\"1; evil()\""), "kernel 2: "},
       {changed("true", "null"), "IS_ON is null"},
       {changed(" 233,", " 2e24,"), "not a whole number up to 255"},
       {changed("IS_ON", "A;B"), "not a parameter name"},
       {changed("\"kernel\": \"fill\"\n", "\"kernel\": \"/tmp/x\"\n"), "not a kernel name"},
       {changed("\"template\": \"", "\"template\": \"x"), "there is no template"},
       {std::string(100000, '['), "nested more than 16 deep"},
       {std::string(manifest_limits.bytes + 1, ' '), "larger than 64 MiB"}}));
  write_bytes(path, text);
  CHECK_ERROR(read_manifest(path), InvalidArgument, cause);
  CHECK_ERROR(read_manifest(path), InvalidArgument, path.string());
  recorder.add(tiny_entry(1));
  recorder.add(tiny_entry(2));
  REQUIRE(warnings.size() == 1);
  CHECK(warnings[0].contains(cause));
  CHECK(fs::file_size(path) == text.size());
}

TEST_CASE_METHOD(Fixture, "recording adds each kernel once and keeps what it does not understand") {
  write_bytes(path, changed("\"format\"", R"("owner": "ops", "format")"));
  recorder.add(decode_manifest(manifest_format_1).at(1));
  recorder.add(tiny_entry(1));
  recorder.add(tiny_entry(1));
  CHECK(read_manifest(path).size() == 3);
  CHECK(read_bytes(path).contains("\"ops\""));
}

TEST_CASE_METHOD(Fixture, "ranks that record at once lose nothing") {
  std::vector<pid_t> ranks(8);
  for (int rank = 0; rank < 8; ++rank) {
    ranks[rank] = start_child([&] {
      for (int value = 0; value < 5; ++value)
        recorder.add(tiny_entry(value == 0 ? 0 : 10 * rank + value));
      return static_cast<int>(warnings.size());
    });
  }
  for (const pid_t rank : ranks) CHECK(exit_status(rank) == 0);
  CHECK(read_manifest(path).size() == 1 + 8 * 4);
  CHECK(scratch.files() == std::set{path});
}

TEST_CASE_METHOD(Fixture, "a kernel that could not be recorded goes in with the next") {
  {
    const Fault full("write", ENOSPC);
    recorder.add(tiny_entry(1));
  }
  CHECK(warnings.size() == 1);
  CHECK(scratch.files().empty());
  recorder.add(tiny_entry(2));
  CHECK(read_manifest(path).size() == 2);
}
