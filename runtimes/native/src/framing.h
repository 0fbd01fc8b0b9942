// Where the film lies in a picture, as in sdk/lungsdk/tasks/cxr/framing.py.
#pragma once

#include "locator.h"

namespace lungsdk {

// A square `image`, its `corners` in the picture's pixels, and the locator's `look` at it.
struct View {
    Image image;
    Corners corners;
    bool is_inverted;
    Look look;
    bool is_cut_out = false;

    bool shows_negative_film() const { return is_inverted != look.is_negative; }
};

// The film upright and with bones white, but never mirrored. Throws a Refusal unless it is an adult's chest.
View framed(const Film& film, const Locator& locator);

}  // namespace lungsdk
