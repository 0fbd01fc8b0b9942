// From the detector's boxes to marks in the input's own pixels, as in sdk/lungsdk/tasks/cxr/marks.py.
#pragma once

#include "finding.h"

namespace lungsdk {

// One of the detector's answers, in shares of the image that it saw.
struct Detection {
    Corners box;
    double score;
};

// Those clear of glare and labels. Throws a Refusal where either could hide a nodule.
std::vector<Detection> uncovered(const std::vector<Detection>& detections, const Look& look, double threshold,
                                 const LocatorSettings& limits);
Json chest_mark(const Detection& detection, const Chest& chest, const lungsdk_film& stored, const LocatorSettings& limits);

}  // namespace lungsdk
