#include "film.h"

#include <algorithm>
#include <cmath>

#include "pixels.h"

namespace lungsdk {
namespace {

constexpr int kNestedBorders = 3;
constexpr double kFlatShare = 0.04;

template <typename Value>
class Pixels {
public:
    explicit Pixels(const lungsdk_film& film) : film_(film) {}

    void check_finite() const {
        if constexpr (std::is_floating_point_v<Value>) {
            int outside = 0;
            for (size_t y = 0; y < film_.height; ++y) {
                for (size_t x = 0; x < film_.width; ++x) outside |= !(std::abs(at(x, y)) < 1e30f);
            }
            if (outside) throw Refusal{"invalid_array", "The image holds values that are not finite"};
        }
    }

    // The box left when flat rows and columns are peeled off the edges.
    Region content() const {
        Region box{0, 0, film_.width, film_.height};
        const double tolerance = kFlatShare * contrast();
        const auto is_flat = [&](const Region& line) {
            float low = at(line.x0, line.y0), high = low;
            for (size_t y = line.y0; y < line.y1; ++y) {
                for (size_t x = line.x0; x < line.x1; ++x) {
                    low = std::min(low, at(x, y)), high = std::max(high, at(x, y));
                    if (static_cast<double>(high) - low > tolerance) return false;
                }
            }
            return true;
        };
        for (int border = 0; border < kNestedBorders; ++border) {
            peel(box.y0, box.y1, [&](size_t y) { return is_flat({box.x0, y, box.x1, y + 1}); });
            if (!peel(box.x0, box.x1, [&](size_t x) { return is_flat({x, box.y0, x + 1, box.y1}); })) break;
        }
        return box;
    }

    Image block_means(const Region& box, size_t down, size_t across) const {
        Image means{(box.x1 - box.x0) / across, (box.y1 - box.y0) / down};
        std::vector<float> sums(box.x1 - box.x0);
        for (size_t y = 0; y < means.height; ++y) {
            std::fill(sums.begin(), sums.end(), 0.0f);
            for (size_t line = 0; line < down; ++line) {
                add(row(box.y0 + y * down + line) + box.x0 * sizeof(Value), sums.data(), sums.size());
            }
            float* mean = means.row(y);
            for (size_t column = 0; column < across; ++column) {
                for (size_t x = 0; x < means.width; ++x) mean[x] += sums[x * across + column];
            }
        }
        for (float& mean : means.values) mean /= static_cast<float>(down * across);
        return means;
    }

private:
    const char* row(size_t y) const { return static_cast<const char*>(film_.pixels) + y * film_.row_stride_bytes; }
    float at(size_t x, size_t y) const { return value_at<Value>(row(y), x); }

    static void add(const char* __restrict line, float* __restrict sums, size_t count) {
        for (size_t x = 0; x < count; ++x) sums[x] += value_at<Value>(line, x);
    }

    double contrast() const {
        std::vector<float> values;
        for (size_t y = 16; y < 48; y += 2) {
            for (size_t x = 16; x < 48; x += 2) values.push_back(at(x * film_.width / 64, y * film_.height / 64));
        }
        std::sort(values.begin(), values.end());
        const double lung = values[values.size() / 10], spine = values[values.size() * 9 / 10];
        return spine - lung;
    }

    // Whether any line was peeled. If all are flat, none is.
    template <typename IsFlat>
    static bool peel(size_t& first, size_t& end, IsFlat is_flat) {
        const size_t count = end - first;
        size_t varied = first;
        while (varied < end && is_flat(varied)) ++varied;
        if (varied == end) return false;
        first = varied;
        while (is_flat(end - 1)) --end;
        return end - first < count;
    }

    const lungsdk_film& film_;
};

// Pillow's antialiased bilinear filter down the columns. The result is transposed, so two calls resize both ways.
Image resized_and_turned(Image& image, size_t size) {
    constexpr size_t kBand = 16;  // rows that are turned together, so that each write fills a cache line
    const double scale = static_cast<double>(image.height) / size, support = std::max(scale, 1.0);
    Image turned{size, image.width}, band{image.width, kBand};
    for (size_t top = 0; top < size; top += kBand) {
        const size_t rows = std::min(kBand, size - top);
        std::fill(band.values.begin(), band.values.end(), 0.0f);
        for (size_t y = 0; y < rows; ++y) {
            const double centre = (top + y + 0.5) * scale;
            const size_t first = size_t(std::max(0.0, centre - support + 0.5));
            const size_t end = std::min(image.height, size_t(centre + support + 0.5));
            const auto weight = [&](size_t line) { return std::max(0.0, 1 - std::abs(line + 0.5 - centre) / support); };
            double total = 0;
            for (size_t line = first; line < end; ++line) total += weight(line);
            for (size_t line = first; line < end; ++line) {
                const float share = float(weight(line) / total), *from = image.row(line), *origin = image.row(first);
                float* to = band.row(y);
                // As steps from the first line, so that a flat picture stays exactly flat.
                for (size_t x = 0; x < image.width; ++x) to[x] += line == first ? origin[x] : share * (from[x] - origin[x]);
            }
        }
        for (size_t x = 0; x < image.width; ++x) {
            for (size_t y = 0; y < rows; ++y) turned.row(x)[top + y] = band.row(y)[x];
        }
    }
    return turned;
}

}  // namespace

void to_unit_range(Image& image) {
    std::vector<float> lows(image.row(0), image.row(1)), highs = lows, checks(image.width);
    for (size_t y = 0; y < image.height; ++y) {  // column by column, which vectorises where one running least cannot
        const float* row = image.row(y);
        for (size_t x = 0; x < image.width; ++x) {
            lows[x] = std::min(lows[x], row[x]), highs[x] = std::max(highs[x], row[x]), checks[x] += row[x] * 0;
        }
    }
    const float low = *std::min_element(lows.begin(), lows.end()), span = *std::max_element(highs.begin(), highs.end()) - low;
    require(std::isfinite(span) && std::all_of(checks.begin(), checks.end(), [](float zero) { return zero == 0; }),
            "The rescale makes values too large to use.");
    for (float& value : image.values) value = (value - low) / (span ? span : 1);
}

void check_film(const lungsdk_film& film) {
    check_buffer(film.pixels, film.length_bytes, film.type, film.width, {{film.height, film.row_stride_bytes}});
    require(film.polarity == LUNGSDK_BONES_WHITE || film.polarity == LUNGSDK_BONES_DARK, "There is no such polarity.");
    require(film.window_function >= 0 && film.window_function <= LUNGSDK_WINDOW_SIGMOID, "There is no such window function.");
    for (const double value : {film.rescale_slope, film.rescale_intercept, film.window_centre, film.window_width}) {
        require(std::abs(value) < 1e30, "The rescale and window must be finite.");
    }
    require(film.values >= 0 && film.values <= LUNGSDK_RAW_LOG, "There is no such kind of values.");
    require(film.side_at_right >= 0 && film.side_at_right <= LUNGSDK_SIDE_RIGHT, "There is no such side.");
    for (const double spacing : {film.column_spacing_mm, film.row_spacing_mm}) {
        require(spacing >= 0 && spacing < 1e3, "The spacing must be 0 or a length in mm.");
    }
    check_pixels(film.height, film.width);
    with_type(film.type, [&](auto value) { Pixels<decltype(value)>(film).check_finite(); });
}

Film shrunk(const lungsdk_film& stored, size_t size) {
    Region box = with_type(stored.type, [&](auto value) { return Pixels<decltype(value)>(stored).content(); });
    const size_t width = box.x1 - box.x0, height = box.y1 - box.y0;
    if (std::max(width, height) < kMinSide) {
        throw Refusal{"too_small", "The picture is only " + std::to_string(width) + " x " + std::to_string(height) +
                                       " pixels, and " + std::to_string(kMinSide) + " are needed"};
    }
    const size_t down = std::max<size_t>(1, height / size), across = std::max<size_t>(1, width / size);
    box.x1 -= width % across, box.y1 -= height % down;
    return {stored, box, block_means(stored, box, down, across)};
}

Image block_means(const lungsdk_film& stored, const Region& box, size_t down, size_t across) {
    return with_type(stored.type, [&](auto value) { return Pixels<decltype(value)>(stored).block_means(box, down, across); });
}

void rescale(const lungsdk_film& stored, std::vector<float>& values) {
    const float slope = stored.rescale_slope ? float(stored.rescale_slope) : 1, intercept = float(stored.rescale_intercept);
    for (float& value : values) value = value * slope + intercept;
}

void Film::apply_luts(std::vector<float>& values) const {
    const auto each = [&](auto change) { std::transform(values.begin(), values.end(), values.begin(), change); };
    const auto clip = [&](float low, float high) { each([=](float value) { return std::min(std::max(value, low), high); }); };
    if (std::isfinite(lowest)) clip(lowest, highest);
    rescale(stored, values);
    const double offset = stored.window_function == LUNGSDK_WINDOW_LINEAR;
    const float centre = float(stored.window_centre - offset / 2), half = float(stored.window_width - offset) / 2;
    if (half > 0 && stored.window_function == LUNGSDK_WINDOW_SIGMOID) {
        each([=](float value) { return std::tanh((value - centre) / half); });
    } else if (half > 0) {
        clip(centre - half, centre + half);
    }
    if (stored.polarity == LUNGSDK_BONES_DARK) each([](float value) { return -value; });
}

Image to_grid(const Film& film, size_t size) {
    Image shown = film.means;
    film.apply_luts(shown.values);
    return resized(std::move(shown), size);
}

Image resized(Image image, size_t size) {
    for (int pass = 0; pass < 2; ++pass) image = resized_and_turned(image, size);
    to_unit_range(image);
    return image;
}

}  // namespace lungsdk
