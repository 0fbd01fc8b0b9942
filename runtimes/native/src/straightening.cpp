#include "straightening.h"

#include <algorithm>
#include <cmath>

namespace lungsdk {
namespace {

constexpr double kPi = 3.14159265358979323846;
constexpr size_t kSmoothingReach = 3;
constexpr float kMostProminence = 6, kLowestFrequency = 24;

// Pillow's bilinear sampling, with zero outside the image.
float sampled(const Image& image, Position at) {
    if (!(at.x >= 0 && at.x < image.width && at.y >= 0 && at.y < image.height)) return 0;
    const double x = std::max(0.0, at.x - 0.5), y = std::max(0.0, at.y - 0.5);
    const size_t left = size_t(x), top = size_t(y), right = std::min(left + 1, image.width - 1);
    const auto along = [&](const float* row) { return row[left] + (double(row[right]) - row[left]) * (x - left); };
    const double above = along(image.row(top)), below = along(image.row(std::min(top + 1, image.height - 1)));
    return float(above + (below - above) * (y - top));
}

template <typename Entry>
Image matrix_of(size_t side, Entry entry) {
    Image matrix{side, side};
    for (size_t y = 0; y < side; ++y) {
        for (size_t x = 0; x < side; ++x) matrix.row(y)[x] = float(entry(y, x));
    }
    return matrix;
}

Image transposed(const Image& matrix) {
    return matrix_of(matrix.width, [&](size_t y, size_t x) { return matrix.row(x)[y]; });
}

Image product(const Image& left, const Image& right) {
    const size_t side = left.width;
    Image result{side, side};
    for (size_t y = 0; y < side; ++y) {
        float* __restrict to = result.row(y);
        for (size_t inner = 0; inner < side; ++inner) {
            const float factor = left.row(y)[inner], *from = right.row(inner);
            for (size_t x = 0; factor != 0 && x < side; ++x) to[x] += factor * from[x];
        }
    }
    return result;
}

// The matrix applied down the columns and along the rows.
Image filtered(const Image& matrix, const Image& image) {
    return transposed(product(matrix, transposed(product(matrix, image))));
}

}  // namespace

Image straightened(const Film& film, const Corners& corners, bool is_negative, size_t size) {
    const Position low = lowest(corners), high = highest(corners), extent = sides(corners);
    const Region& region = film.region;
    Region box{size_t(std::max(std::floor(low.x), double(region.x0))), size_t(std::max(std::floor(low.y), double(region.y0))),
               size_t(std::min(std::ceil(high.x), double(region.x1))), size_t(std::min(std::ceil(high.y), double(region.y1)))};
    const double shortest = double(std::min(box.x1 - box.x0, box.y1 - box.y0));
    const size_t block = size_t(std::max(1.0, std::min(std::min(extent.x, extent.y) / (1.5 * size), shortest)));
    box.x1 -= (box.x1 - box.x0) % block, box.y1 -= (box.y1 - box.y0) % block;
    Image shown = block_means(film.stored, box, block, block);
    film.apply_luts(shown.values);
    const auto extremes = std::minmax_element(shown.values.begin(), shown.values.end());
    const float least = *extremes.first, most = *extremes.second;
    for (float& value : shown.values) value = is_negative ? most - value : value - least;

    const Homography to_picture(corners);
    const size_t side = 2 * size;
    return resized(matrix_of(side, [&](size_t y, size_t x) {
        const Position at = to_picture(Position{(x + 0.5) / side, (y + 0.5) / side});
        return sampled(shown, {(at.x - box.x0) / block, (at.y - box.y0) / block});
    }), size);
}

Image without_moire(const Image& image) {
    const size_t side = image.width;
    const Image cosines = matrix_of(side, [=](size_t frequency, size_t x) {
        return std::cos(kPi / side * frequency * (x + 0.5)) * std::sqrt((frequency ? 2.0 : 1.0) / side);
    });
    const Image smoothing = matrix_of(side, [=](size_t y, size_t x) {
        const size_t first = y - std::min(y, kSmoothingReach), last = std::min(y + kSmoothingReach, side - 1);
        return x >= first && x <= last ? 1.0 / (last - first + 1) : 0.0;
    });
    const Image spectrum = filtered(cosines, image);
    Image power = filtered(smoothing, matrix_of(side, [&](size_t y, size_t x) { return spectrum.row(y)[x] * spectrum.row(y)[x]; }));
    for (float& value : power.values) value += 1e-12f;
    const auto lower = [](size_t frequency) { return frequency * 2 / 3; };
    const auto higher = [=](size_t frequency) { return std::min(frequency * 3 / 2, side - 1); };
    Image cleaned = filtered(transposed(cosines), matrix_of(side, [&](size_t y, size_t x) {
        const float expected = std::sqrt(power.row(lower(y))[lower(x)] * power.row(higher(y))[higher(x)]);
        const bool is_low = x * x + y * y < kLowestFrequency * kLowestFrequency;
        return spectrum.row(y)[x] * (is_low ? 1 : std::min(1.0f, kMostProminence * expected / power.row(y)[x]));
    }));
    to_unit_range(cleaned);
    return cleaned;
}

}  // namespace lungsdk
