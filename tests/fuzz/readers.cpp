#include "tests/fuzz/readers.hpp"

#include <cstdint>
#include <cstring>
#include <optional>
#include <sstream>
#include <stdexcept>

#include "runtime/cache/entry.hpp"
#include "runtime/deploy/manifest_text.hpp"
#include "runtime/deploy/model_config.hpp"
#include "runtime/tuning/records_text.hpp"
#include "tools/axes.hpp"

namespace warpkiln::testing {
namespace {

void require(bool holds, const char* claim) {
  if (!holds) throw std::logic_error(claim);
}

/// Nothing if `read` throws a Refusal.
template <typename Refusal, typename Read>
auto unless_refused(const Read& read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

/// With the checksum mended, as otherwise no change would get past it.
bool read_entry(std::string bytes) {
  constexpr std::size_t checksum_start = 8;
  constexpr std::size_t checked_start = 24;
  if (bytes.size() >= checked_start) {
    const Digest checksum = Digest::of(std::string_view(bytes).substr(checked_start));
    std::memcpy(&bytes[checksum_start], &checksum, sizeof checksum);
  }
  const DecodedEntry decoded = decode_entry(bytes);
  if (decoded.state != EntryState::sound) return false;
  require(encode_entry(decoded.entry) == bytes, "an entry has one spelling");
  return true;
}

bool read_manifest_text(std::string_view text) {
  const auto entries = unless_refused<InvalidArgument>([&] { return decode_manifest(text); });
  if (!entries) return false;
  const std::vector<ManifestEntry> again = decode_manifest(with_entries("", *entries));
  require(again.size() == entries->size(), "a manifest keeps its entries");
  for (std::size_t i = 0; i < again.size(); ++i) {
    require(again[i].identity() == (*entries)[i].identity(), "a manifest keeps each kernel");
  }
  return true;
}

bool read_records(std::string_view text) {
  const auto decoded = unless_refused<TuningError>([&] { return decode_records(text); });
  if (!decoded) return false;
  const Record added{.key = {"a GPU of its own", "kernel", "1", {}, {}}, .target = "sm_90a"};
  const DecodedRecords again = decode_records(with_record(text, added));
  require(again.records.size() == decoded->records.size() + 1 &&
              again.unreadable.size() == decoded->unreadable.size(),
          "adding a record loses no other");
  return true;
}

bool read_config(std::string_view text) {
  const auto config = unless_refused<InvalidArgument>([&] { return decode_config(text); });
  if (!config) return false;
  const Model& model = config->model;
  require(model.h > 0 && model.d > 0 && model.experts > 0 && model.top_k > 0, "sizes are positive");
  return true;
}

bool read_axes(const std::string& line) {
  std::vector<std::string> words;
  std::istringstream stream(line);
  for (std::string word; std::getline(stream, word, ' ');) words.push_back(word);
  const auto axes = unless_refused<InvalidArgument>([&] { return tools::parse_axes(words); });
  if (!axes) return false;
  for (const Axis& axis : *axes) {
    for (const Value& value : axis.values) {
      require(Value::parse(value.text()) == value, "a value reads back");
      require(value.text().find_first_of(" \n;\"(){}#/\\") == std::string::npos,
              "a value is no code");
    }
  }
  return true;
}

}  // namespace

bool read_with(Reader reader, std::string_view bytes) {
  if (reader == Reader::entry) return read_entry(std::string(bytes));
  if (reader == Reader::manifest) return read_manifest_text(bytes);
  if (reader == Reader::records) return read_records(bytes);
  return reader == Reader::config ? read_config(bytes) : read_axes(std::string(bytes));
}

}  // namespace warpkiln::testing

/// For libFuzzer. The first byte picks the reader.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace warpkiln::testing;
  if (size == 0) return 0;
  read_with(static_cast<Reader>(data[0] % reader_count),
            {reinterpret_cast<const char*>(data) + 1, size - 1});
  return 0;
}
