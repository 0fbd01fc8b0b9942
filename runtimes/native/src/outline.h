// The cube of CT that the graph looks at, and one nodule's outline in it, as in window.py and outline.py.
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

struct Outline {
    // The connected piece of `chance` nearest `point`.
    static std::optional<Outline> nearest(const Window& window, const std::vector<float>& chance, const Point& point);
    Point centre() const;
    bool fits() const;
    double diameter_mm() const;

    Window window;
    std::vector<int> voxels;
    double volume_mm3;
};

}  // namespace lungsdk
