// A film's geometry, as in sdk/lungsdk/imaging/film.py: trim flat borders and resample to a model's grid.
#pragma once

#include <vector>

#include "lungsdk.h"

namespace lungsdk {

struct Region {
    size_t x0, y0, x1, y1;
};

// A square `image` from 0 to 1, and the `region` of the film that it shows.
struct Grid {
    std::vector<float> image;
    Region region;
};

Grid to_grid(const lungsdk_film& film, size_t size);

}  // namespace lungsdk
