// Four corners in a picture, and the square that they are a view of, as in sdk/lungsdk/imaging/perspective.py.
#pragma once

#include <array>
#include <cstddef>

namespace lungsdk {

struct Position {
    double x, y;
};

// The film's top left, top right, bottom right and bottom left.
using Corners = std::array<Position, 4>;

constexpr Corners corners_of(double x0, double y0, double x1, double y1) { return {{{x0, y0}, {x1, y0}, {x1, y1}, {x0, y1}}}; }

// Takes the unit square to convex corners.
class Homography {
public:
    explicit Homography(const Corners& corners);
    Position operator()(Position share) const;
    Corners operator()(const Corners& shares) const;

private:
    Position origin_, across_, down_, depth_;
};

Corners turned(const Corners& corners, size_t turn);
Position sides(const Corners& corners);  // the mean width and height
Position lowest(const Corners& corners);
Position highest(const Corners& corners);
// The furthest that any corner lies from its fellow along either axis, in these units. NaN counts as infinite.
double furthest(const Corners& first, const Corners& second, Position unit = {1, 1});
bool is_plausible(const Corners& corners);

}  // namespace lungsdk
