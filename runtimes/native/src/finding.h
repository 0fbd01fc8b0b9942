// Finding the chest in a film or picture, as in sdk/lungsdk/tasks/cxr/finding.py and imaging/exposure.py.
#pragma once

#include "framing.h"

namespace lungsdk {

struct Chest {
    View view;
    Region region;
    bool is_rotated;
    std::vector<const char*> corrections;
};

// Throws a Refusal unless the picture holds one whole adult frontal chest. A clean film is left as it is.
Chest find_chest(const lungsdk_film& stored, const Locator& locator);

}  // namespace lungsdk
