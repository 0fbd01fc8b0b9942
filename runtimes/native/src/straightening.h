// A film cut out of a picture, as in sdk/lungsdk/imaging/straightening.py and moire.py.
#pragma once

#include "film.h"
#include "perspective.h"

namespace lungsdk {

// What lies within `corners`, as a square of `size` from 0 to 1. What lies outside the film's region is black.
Image straightened(const Film& film, const Corners& corners, bool is_negative, size_t size);
Image without_moire(const Image& image);

}  // namespace lungsdk
