// The network that says where the chest lies in a picture, as in sdk/lungsdk/tasks/cxr/locator.py.
#pragma once

#include "engine.h"
#include "film.h"
#include "perspective.h"

namespace lungsdk {

// In the order of the graph's `content` output, after "one whole frontal chest".
enum class Content { kNotFrontalChest = 1, kPartialLungs, kSeveralChests, kBlurred, kPoorExposure };
Refusal refusal_for(Content content);

// What the locator sees in one square view.
struct Look {
    std::vector<float> content;
    Corners corners;  // the film's own top left first, in shares of the view
    size_t turn;      // quarter turns anticlockwise
    bool is_negative;
    double child, mirrored;
    size_t side;  // of the two maps
    std::vector<bool> lungs, covered;
    bool is_lung_surely_covered;

    void check_content() const;
    Corners lung_box() const;
};

struct LocatorSettings {
    double margin, tolerance, child, side, covered, surely_covered, most_covered, most_grain;
};

class Locator {
public:
    Locator(const Bundle& bundle, const lungsdk_options& options);
    Look look(const Image& image) const;

    const LocatorSettings settings;
    const size_t size;

private:
    Engine engine_;
};

}  // namespace lungsdk
