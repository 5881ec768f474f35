#include <cerrno>
#include <regex>

#include "runtime/tuning/record_lookup.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/child.hpp"
#include "tests/support/faults.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/stored_files.hpp"
#include "warpkiln/errors.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;
namespace fs = std::filesystem;

namespace {

Record record_for(int rows) {
  Record record = decode_records(records_format_1).records.at(0);
  record.key.bucket.at("rows") = rows;
  record.key.revision = Template::builtin("quantize").revision();
  return record;
}

struct Fixture {
  Scratch scratch;
  fs::path path = scratch.path() / "tuning.json";
  std::vector<std::string> warnings;
  RecordsFile file{{.on_warning = [this](std::string_view text) { warnings.emplace_back(text); },
                    .records = path}};

  std::vector<Record> choices(std::string_view gpu = "H100", const Parameters& given = {}) const {
    return find_choices(file, gpu, Template::builtin("quantize"), given);
  }
};

}  // namespace

TEST_CASE("format 1 reads whole and is written back the same") {
  const Record record = decode_records(records_format_1).records.at(0);
  CHECK(to_string(record.choice) == "BLOCK_SIZE_M=1 WARPS=8");
  CHECK(record.timings.at(0).default_microseconds == 1.75);
  CHECK(record.search.tried == 12);
  CHECK(with_record("", record) == records_format_1);
}

TEST_CASE("a BOM and CRLF and another key order change nothing") {
  const std::string records = records_format_1.substr(
      records_format_1.find("\"records\""),
      records_format_1.rfind(']') - records_format_1.find("\"records\"") + 1);
  for (const std::string& text :
       {"\xef\xbb\xbf" + std::regex_replace(records_format_1, std::regex("\n"), "\r\n"),
        '{' + records + ",\"format\":1}"}) {
    CHECK(with_record("", decode_records(text).records.at(0)) == records_format_1);
  }
}

TEST_CASE("a record replaces only its own key and what is not understood stays") {
  std::string text = std::regex_replace(records_format_1, std::regex(R"("records": \[)"),
                                        R"("note": "mine", "records": [{"gpu": 1},)");
  Record stale = record_for(64);
  stale.key.revision = "0";
  Record better = record_for(64);
  better.choice.at("WARPS") = 4;
  for (const Record& record : {stale, record_for(128), better}) text = with_record(text, record);
  const DecodedRecords decoded = decode_records(text);
  REQUIRE(decoded.records.size() == 3);
  CHECK(decoded.records.back().choice == better.choice);
  CHECK(decoded.unreadable.at(0).starts_with("record 1: "));
  CHECK(text.contains("\"note\": \"mine\""));
}

TEST_CASE("a file that is cut anywhere keeps every whole record") {
  Record awkward = record_for(2);
  awkward.key.gpu = "}]\"\\ \xc3\xa9";
  const std::string text = with_record(with_record(records_format_1, awkward), record_for(4));
  for (std::size_t length = 0; length < text.rfind('}'); ++length) {
    const std::string part = text.substr(0, length);
    const std::regex record_end(R"(\}\]\})");
    std::size_t whole =
        std::distance(std::sregex_iterator(part.begin(), part.end(), record_end), {});
    const DecodedRecords decoded = decode_records(part);
    REQUIRE(decoded.is_cut_short);
    REQUIRE(decoded.records.size() == whole);
  }
}

TEST_CASE_METHOD(Fixture, "a cut file is named and used and backed up before it is mended") {
  const std::string cut = with_record(with_record("", record_for(64)), record_for(128))
                              .substr(0, records_format_1.size() + 50);
  write_bytes(path, cut);
  CHECK(choices().size() == 1);
  CHECK(choices().size() == 1);
  CHECK(warnings == std::vector{path.string() + " is cut short; its 1 whole records are used"});
  file.put(record_for(256));
  CHECK(choices().size() == 2);
  REQUIRE(scratch.files().size() == 2);
  CHECK(read_bytes(*scratch.files().rbegin()) == cut);
}

TEST_CASE_METHOD(Fixture, "a file with other damage is named and never overwritten") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>(
      {{std::regex_replace(records_format_1, std::regex("\"gpu\""), "gpu"), "line 4"},
       {R"({"format": 2, "records": []})", "format 2, but this version reads format 1"},
       {R"({"model_type": "qwen3_moe"})", "'format' not found"},
       {R"({"format": 1, "records": 5})", "is not a list"},
       {"[1, 2]", "not a records file"},
       {std::string(100000, '['), "nested more than 16 deep"},
       {std::string(max_records_bytes + 1, ' '), "larger than 64 MiB"}}));
  write_bytes(path, text);
  CHECK(choices().empty());
  CHECK(warnings.at(0).contains(cause));
  CHECK_ERROR(file.require_writable(), TuningError, cause);
  CHECK_ERROR(file.put(record_for(1)), TuningError, path.string());
  CHECK(scratch.files() == std::set{path});
  CHECK(fs::file_size(path) == text.size());
}

TEST_CASE_METHOD(Fixture, "tuners that write at once lose nothing") {
  constexpr int tuners = 8;
  constexpr int each = 10;
  std::vector<pid_t> children(tuners);
  for (int tuner = 0; tuner < tuners; ++tuner) {
    children[tuner] = start_child([&] {
      for (int i = 0; i < each; ++i) file.put(record_for(tuner * each + i));
      return static_cast<int>(file.read()->problem.size());
    });
  }
  for (const pid_t child : children) CHECK(exit_status(child) == 0);
  CHECK(file.read()->records.size() == std::size_t{tuners} * each);
  CHECK(scratch.files() == std::set{path});
}

TEST_CASE_METHOD(Fixture, "a failed write leaves the file as it was") {
  write_bytes(path, records_format_1);
  {
    const Fault fault(GENERATE("read", "write", "rename", "flock"), ENOSPC);
    CHECK_ERROR(file.put(record_for(1)), TuningError, "No space left");
  }
  CHECK(read_bytes(path) == records_format_1);
}

TEST_CASE_METHOD(Fixture, "a link stays a link and a private file stays private") {
  const fs::path real = scratch.path() / "real.json";
  write_bytes(real, records_format_1);
  fs::permissions(real, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("real.json", path);
  file.put(record_for(1));
  CHECK(fs::is_symlink(path));
  CHECK(decode_records(read_bytes(real)).records.size() == 2);
  CHECK(fs::status(real).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE_METHOD(Fixture, "a record serves one GPU and shape and yields to explicit tuning") {
  file.put(record_for(64));
  CHECK(choices().size() == 1);
  CHECK(choices("H200").empty());
  CHECK(choices("H100", {{"D", 128}}).empty());
  CHECK(choices("H100", {{"WARPS", 16}}).empty());
  CHECK(warnings.empty());
}

TEST_CASE_METHOD(Fixture, "a stale record is kept and ignored and reported") {
  Record stale = record_for(64);
  SECTION("another revision") { stale.key.revision = "0"; }
  SECTION("outside the domain") { stale.choice.at("WARPS") = 99; }
  SECTION("a change of the shape") { stale.choice.emplace("D", 128); }
  file.put(stale);
  file.put(record_for(128));
  CHECK(choices().size() == 1);
  CHECK(warnings.at(0).contains("stale records for quantize D=4096"));
  CHECK(file.read()->records.size() == 2);
}

TEST_CASE_METHOD(Fixture, "warming covers the choices of every GPU of the target") {
  Record other_gpu = record_for(64);
  other_gpu.key.gpu = "H200";
  other_gpu.choice.at("WARPS") = 4;
  for (const Record& record : {record_for(64), record_for(128), other_gpu}) file.put(record);
  const Template kernel = Template::builtin("quantize");
  CHECK(with_recorded_variants(file, "sm_90a", kernel, {kernel.resolve({})}).size() == 3);
  CHECK(with_recorded_variants(file, "sm_89", kernel, {kernel.resolve({})}).size() == 1);
  CHECK(with_recorded_variants(file, "sm_90a", kernel, {kernel.resolve({{"D", 128}})}).size() == 1);
}
