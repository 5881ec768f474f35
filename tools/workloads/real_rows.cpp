#include "tools/workloads/real_rows.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <random>
#include <utility>

#include "generator/arithmetic.hpp"
#include "runtime/parallel.hpp"
#include "runtime/tuning/probes.hpp"

namespace warpkiln::tools {
namespace {

using Word = std::array<std::uint8_t, 4>;

constexpr Word poisoned_word{poison, poison, poison, poison};

template <typename Byte>
std::int64_t unpoisoned_in(std::span<Byte> bytes) {
  return std::ssize(bytes) - std::count(bytes.begin(), bytes.end(), Byte{poison});
}

/// Calls visit(region, its offset on the host) for each span.
template <typename Visit>
void for_each_region(const RowBuffer& rows, const RealRows& real, const Visit& visit) {
  const Tensor& tensor = rows.tensor;
  const std::size_t element = size_of(tensor.dtype);
  const std::size_t pitch = tensor.strides[tensor.shape.size() - 2] * element;
  std::size_t offset = 0;
  for (const RowSpan& span : real) {
    const std::size_t start = span.slab * tensor.strides[0] * element + span.first_row * pitch;
    visit(Region{start, rows.width() * element, span.rows, pitch}, offset);
    offset += span.rows * rows.width() * element;
  }
}

/// Calls visit(index of a word, how many scales it holds) for the real rows in turn.
template <typename Visit>
void for_each_word(const ScaleBuffer& scales, const RealRows& real, const Visit& visit) {
  const Dims& shape = scales.values_shape;
  const std::size_t capacity = shape[shape.size() - 2];
  const std::size_t groups = shape[shape.size() - 1] / group_size;
  const std::size_t per_word = scales.layout == ScaleLayout::packed ? 4 : 1;
  const std::size_t columns = (groups + per_word - 1) / per_word;
  const std::size_t column_length = round_up(shape[shape.size() - 2], 4);
  for (const auto& [slab, first_row, rows] : real) {
    for (std::size_t i = 0; i < rows * columns; ++i) {
      const std::size_t row = first_row + i / columns;
      const std::size_t column = i % columns;
      visit(scales.layout == ScaleLayout::row_major
                ? (slab * capacity + row) * columns + column
                : (slab * columns + column) * column_length + row,
            std::min(per_word, groups - column * per_word));
    }
  }
}

}  // namespace

RealRows masked_rows(const std::vector<int>& counts, int capacity) {
  RealRows real;
  for (const int count : counts) {
    real.push_back({real.size(), 0, static_cast<std::size_t>(std::clamp(count, 0, capacity))});
  }
  return real;
}

std::size_t total_rows(const RealRows& real) {
  std::size_t rows = 0;
  for (const RowSpan& span : real) rows += span.rows;
  return rows;
}

std::vector<Bf16> random_rows(std::size_t rows, std::size_t width, std::uint64_t seed) {
  std::vector<Bf16> values(rows * width);
  parallel_for(rows, default_jobs(), [&](std::size_t row) {
    std::mt19937_64 random(seed << 32 | row);
    std::normal_distribution<float> normal;
    std::uniform_real_distribution<float> exponent(-6, 4);
    for (std::size_t start = 0; start < width; start += group_size) {
      const float deviation = std::exp2(exponent(random));
      for (Bf16& value : std::span(values).subspan(row * width + start, group_size)) {
        value = to_bf16(normal(random) * deviation);
      }
    }
  });
  return values;
}

RowBuffer RowBuffer::allocate(DType dtype, const Dims& shape, int padding) {
  Dims padded = shape;
  padded[shape.size() - 1] += padding;
  Tensor tensor = Tensor::contiguous(nullptr, dtype, padded);
  const DeviceBuffer buffer(shape[0] * tensor.strides[0] * size_of(dtype));
  tensor.data = buffer.data();
  tensor.shape = shape;
  return {buffer, tensor};
}

void RowBuffer::write(const RealRows& real, const void* values) const {
  for_each_region(*this, real, [&](const Region& region, std::size_t offset) {
    buffer.write(static_cast<const std::byte*>(values) + offset, region);
  });
}

std::int64_t RowBuffer::read_bytes(const Runtime& runtime, const RealRows& real,
                                   std::span<std::byte> bytes) const {
  for_each_region(*this, real, [&](const Region& region, std::size_t offset) {
    buffer.read(bytes.data() + offset, region);
  });
  return static_cast<std::int64_t>(PoisonCounter(runtime).count_unpoisoned(buffer)) -
         unpoisoned_in(bytes);
}

ScaleBuffer ScaleBuffer::allocate(const Dims& values_shape, ScaleLayout layout) {
  return {DeviceBuffer(scale_bytes(values_shape, layout)), values_shape, layout};
}

void ScaleBuffer::write(const RealRows& real, std::span<const float> scales) const {
  std::vector<Word> words(buffer.size() / sizeof(Word), poisoned_word);
  auto next = scales.begin();
  for_each_word(*this, real, [&](std::size_t index, std::size_t count) {
    words[index] = layout == ScaleLayout::packed ? Word{} : std::bit_cast<Word>(*next++);
    for (std::size_t byte = 0; layout == ScaleLayout::packed && byte < count; ++byte) {
      words[index][byte] = std::ilogb(*next++) + 127;
    }
  });
  buffer.write(words.data(), {0, buffer.size()});
}

ReadBack<float> ScaleBuffer::read(const RealRows& real) const {
  std::vector<Word> words(buffer.size() / sizeof(Word));
  buffer.read(words.data(), {0, buffer.size()});
  ReadBack<float> result;
  for_each_word(*this, real, [&](std::size_t index, std::size_t count) {
    const Word word = std::exchange(words[index], poisoned_word);
    if (layout != ScaleLayout::packed) return result.values.push_back(std::bit_cast<float>(word));
    for (std::size_t byte = 0; byte < word.size(); ++byte) {
      if (byte < count) {
        result.values.push_back(std::ldexp(1.0F, word[byte] - 127));
      } else if (word[byte] != 0) {
        ++result.stray_bytes;
      }
    }
  });
  for (const Word& word : words)
    result.stray_bytes += unpoisoned_in(std::span<const std::uint8_t>(word));
  return result;
}

}  // namespace warpkiln::tools
