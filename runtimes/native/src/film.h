// A film's geometry, as in sdk/lungsdk/imaging/film.py: trim flat borders and resample to a model's grid.
#pragma once

#include <cmath>
#include <vector>

#include "lungsdk.h"

namespace lungsdk {

struct Region {
    size_t x0, y0, x1, y1;
};

constexpr size_t kMinSide = 192;

struct Image {
    size_t width, height;
    std::vector<float> values = std::vector<float>(width * height);
    float* row(size_t y) { return values.data() + y * width; }
    const float* row(size_t y) const { return values.data() + y * width; }
};

// The host's `stored` film, and the block `means` of the `region` that is left without its flat borders.
struct Film {
    lungsdk_film stored;
    Region region;
    Image means;
    float lowest = -INFINITY, highest = INFINITY;  // a window of our own, in stored values

    // DICOM's path to brightness: rescale, window, then inversion.
    void apply_luts(std::vector<float>& values) const;
};

// Every other function here takes a film that has passed this.
void check_film(const lungsdk_film& stored);
Film shrunk(const lungsdk_film& stored, size_t size);
Image block_means(const lungsdk_film& stored, const Region& box, size_t down, size_t across);
void rescale(const lungsdk_film& stored, std::vector<float>& values);
// Both give a square from 0 to 1.
Image to_grid(const Film& film, size_t size);
Image resized(Image image, size_t size);
void to_unit_range(Image& image);

}  // namespace lungsdk
