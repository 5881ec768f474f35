#include "runtime/cache/entry.hpp"

#include <algorithm>

#include "tests/support/catch.hpp"

using namespace warpkiln;

namespace {

Entry sample() {
  return {Digest::of("key"), "a label", {std::string("image\0bytes", 11), {13, 1}, {72, 8}}};
}

/// Changes a byte and mends the checksum, at the offsets that docs/cache.md gives.
std::string with_byte(std::string bytes, std::size_t offset, char value) {
  bytes[offset] = value;
  const Digest checksum = Digest::of(std::string_view(bytes).substr(24));
  std::ranges::copy(checksum.bytes, bytes.begin() + 8);
  return bytes;
}

}  // namespace

TEST_CASE("an entry reads back whole") {
  const DecodedEntry decoded = decode_entry(encode_entry(sample()));
  REQUIRE(decoded.state == EntryState::sound);
  CHECK(decoded.entry.key == sample().key);
  CHECK(decoded.entry.label == "a label");
  CHECK(decoded.entry.cubin.image == sample().cubin.image);
  CHECK(decoded.entry.cubin.compiler == Version{13, 1});
  CHECK(decoded.entry.cubin.resources.registers == 72);
  CHECK(decoded.entry.cubin.resources.local_bytes == 8);
}

TEST_CASE("every cut and extension and flipped bit is damage") {
  const std::string bytes = encode_entry(sample());
  CHECK(decode_entry(bytes + '\0').state == EntryState::damaged);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    REQUIRE(decode_entry(bytes.substr(0, i)).state == EntryState::damaged);
    for (int bit = 0; bit < 8; ++bit) {
      std::string flipped = bytes;
      flipped[i] = static_cast<char>(flipped[i] ^ 1 << bit);
      REQUIRE(decode_entry(flipped).state == EntryState::damaged);
    }
  }
}

TEST_CASE("a right checksum does not excuse wrong lengths or another format") {
  const std::string bytes = encode_entry(sample());
  CHECK(decode_entry(with_byte(bytes, 24, 2)).state == EntryState::other_format);
  for (std::size_t length_byte = 44; length_byte < 56; ++length_byte) {
    CHECK(decode_entry(with_byte(bytes, length_byte, 127)).state == EntryState::damaged);
  }
}
