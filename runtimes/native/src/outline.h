// The cube of CT that the graph looks at, and one nodule's outline in it, as in the SDK's imaging package.
#pragma once

#include <optional>

#include "volume.h"

namespace lungsdk {

// Voxels are numbered with x fastest, then y, then z.
struct Window {
    static constexpr int kSide = 32, kVoxels = kSide * kSide * kSide;
    static Window around(const Point& point, double spacing);
    Point position(int voxel) const;
    std::vector<Point> points() const;

    Point corner;
    double spacing;
};

// How one model's map of probabilities is read, from its manifest.
struct OutlineSettings {
    double level, peak_share, least_level, reach_voxels, widest_voxels;
};

struct Outline {
    // The connected piece of `probability` nearest `point`.
    static std::optional<Outline> nearest(const Window& window, const std::vector<float>& probability, const Point& point,
                                          const OutlineSettings& settings);
    Point centre() const;
    bool fits(const OutlineSettings& settings) const;
    double diameter_mm() const;

    Window window;
    std::vector<int> voxels;
    double volume_mm3;
};

}  // namespace lungsdk
