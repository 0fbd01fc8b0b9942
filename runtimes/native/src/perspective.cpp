#include "perspective.h"

#include <algorithm>
#include <cmath>

namespace lungsdk {
namespace {

Position operator-(Position first, Position second) { return {first.x - second.x, first.y - second.y}; }
Position operator*(Position position, double factor) { return {position.x * factor, position.y * factor}; }
double cross(Position first, Position second) { return first.x * second.y - first.y * second.x; }
Position edge(const Corners& corners, size_t from) { return corners[(from + 1) % 4] - corners[from % 4]; }

}  // namespace

Homography::Homography(const Corners& corners) : origin_(corners[0]) {
    const auto& [top_left, top_right, bottom_right, bottom_left] = corners;
    const Position right = top_right - bottom_right, bottom = bottom_left - bottom_right;
    const Position skew = (top_left - top_right) - bottom;
    depth_ = Position{cross(skew, bottom), cross(right, skew)} * (1 / cross(right, bottom));
    across_ = top_right * (1 + depth_.x) - top_left;
    down_ = bottom_left * (1 + depth_.y) - top_left;
}

Position Homography::operator()(Position share) const {
    const Position point{across_.x * share.x + down_.x * share.y + origin_.x, across_.y * share.x + down_.y * share.y + origin_.y};
    return point * (1 / (depth_.x * share.x + depth_.y * share.y + 1));
}

Corners Homography::operator()(const Corners& shares) const {
    return {(*this)(shares[0]), (*this)(shares[1]), (*this)(shares[2]), (*this)(shares[3])};
}

Corners turned(const Corners& corners, size_t turn) {
    Corners result;
    for (size_t at = 0; at < 4; ++at) result[(at + turn) % 4] = corners[at];
    return result;
}

Position sides(const Corners& corners) {
    const auto length = [&](size_t from) { return std::hypot(edge(corners, from).x, edge(corners, from).y); };
    return {(length(0) + length(2)) / 2, (length(1) + length(3)) / 2};
}

Position lowest(const Corners& corners) {
    Position low = corners[0];
    for (const Position& corner : corners) low = {std::min(low.x, corner.x), std::min(low.y, corner.y)};
    return low;
}

Position highest(const Corners& corners) {
    return lowest({corners[0] * -1, corners[1] * -1, corners[2] * -1, corners[3] * -1}) * -1;
}

double furthest(const Corners& first, const Corners& second, Position unit) {
    double most = 0;
    for (size_t at = 0; at < 4; ++at) {
        const Position offset = first[at] - second[at];
        if (std::isnan(offset.x + offset.y)) return INFINITY;
        most = std::max({most, std::abs(offset.x) / unit.x, std::abs(offset.y) / unit.y});
    }
    return most;
}

bool is_plausible(const Corners& corners) {
    std::array<double, 4> areas;
    for (size_t at = 0; at < 4; ++at) areas[at] = cross(edge(corners, at), edge(corners, at + 1));
    const double least = std::max(0.0, *std::max_element(areas.begin(), areas.end()) / 3);
    return std::all_of(areas.begin(), areas.end(), [=](double area) { return area > least; });
}

}  // namespace lungsdk
