#include "runtime/cache/entry.hpp"

#include <fmt/format.h>

#include <bit>
#include <cstring>

#include "generator/program.hpp"

namespace warpkiln {
namespace {

struct Header {
  std::array<char, entry_magic.size()> magic;
  Digest checksum;  ///< Of every byte after it, in this format and in any later one.
  std::uint32_t format;
  Version compiler;
  KernelResources resources;
  std::uint32_t label_bytes;
  std::uint64_t image_bytes;
  Digest key;
};

static_assert(sizeof(Header) == 72 && std::has_unique_object_representations_v<Header>);
static_assert(std::endian::native == std::endian::little);

Digest checksum_of(std::string_view bytes) {
  return Digest::of(bytes.substr(offsetof(Header, format)));
}

DecodedEntry damaged(std::string problem) { return {EntryState::damaged, std::move(problem)}; }

}  // namespace

std::string encode_entry(const Entry& entry) {
  Header header{.magic = {},
                .checksum = {},
                .format = cache_format,
                .compiler = entry.cubin.compiler,
                .resources = entry.cubin.resources,
                .label_bytes = static_cast<std::uint32_t>(entry.label.size()),
                .image_bytes = entry.cubin.image.size(),
                .key = entry.key};
  entry_magic.copy(header.magic.data(), header.magic.size());
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  bytes.append(entry.label).append(entry.cubin.image);
  const Digest checksum = checksum_of(bytes);
  std::memcpy(&bytes[offsetof(Header, checksum)], &checksum, sizeof checksum);
  return bytes;
}

DecodedEntry decode_entry(std::string_view bytes) {
  Header header{};
  if (bytes.size() < sizeof header) return damaged(fmt::format("only {} bytes long", bytes.size()));
  if (!bytes.starts_with(entry_magic)) return damaged("does not start as an entry does");
  bytes.copy(reinterpret_cast<char*>(&header), sizeof header);
  if (header.checksum != checksum_of(bytes)) return damaged("the checksum does not match");
  if (header.format != cache_format) {
    return {EntryState::other_format,
            fmt::format("cache format {}; this version reads {}", header.format, cache_format)};
  }
  const std::string_view body = bytes.substr(sizeof header);
  if (header.label_bytes >= body.size() || header.image_bytes != body.size() - header.label_bytes) {
    return damaged("the lengths do not match");
  }
  return {.state = EntryState::sound,
          .entry = {.key = header.key,
                    .label = std::string(body.substr(0, header.label_bytes)),
                    .cubin = {.image = std::string(body.substr(header.label_bytes)),
                              .compiler = header.compiler,
                              .resources = header.resources}}};
}

}  // namespace warpkiln
