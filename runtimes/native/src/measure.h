// From a click to a measured nodule, as in sdk/lungsdk/measure.py.
#pragma once

#include "outline.h"
#include "session.h"

namespace lungsdk {

struct Measured {
    Outline outline;
    double mean_hu, score;
};

// Throws a Refusal if there is nothing at `click` that can be measured.
Measured measure(const Session& session, const Volume& volume, const Point& click);

}  // namespace lungsdk
