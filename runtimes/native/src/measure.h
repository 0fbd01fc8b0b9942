// From a click to a measured nodule, as in sdk/lungsdk/tasks/ct/measure.py.
#pragma once

#include "bundle.h"
#include "outline.h"
#include "session.h"

namespace lungsdk {

// The manifest's `settings`. CtSettings in measure.py says what each one means.
struct CtSettings {
    explicit CtSettings(const Json& settings);
    float least_hu, most_hu;
    std::vector<double> spacings_mm;
    double found, found_mass, smallest_mass_voxels;
    OutlineSettings outline;
};

struct Measured {
    Outline outline;
    double mean_hu, score;
};

// Throws a Refusal if there is nothing at `click` that can be measured.
Measured measure(const Session& session, const CtSettings& settings, const Volume& volume, const Point& click);

}  // namespace lungsdk
