#include "marks.h"

#include <algorithm>
#include <cmath>

namespace lungsdk {
namespace {

constexpr double kMidline = 0.04;
const char* const kZones[] = {"upper", "middle", "lower"};

// The box's centre, in shares of the box around both lungs.
Position within_lungs(const Corners& box, const Corners& lungs) {
    return {((box[0].x + box[2].x) / 2 - lungs[0].x) / (lungs[2].x - lungs[0].x),
            ((box[0].y + box[2].y) / 2 - lungs[0].y) / (lungs[2].y - lungs[0].y)};
}

bool is_covered(const Corners& box, const Look& look) {
    const double side = double(look.side);
    const double column = std::floor((box[0].x + box[2].x) / 2 * side), row = std::floor((box[0].y + box[2].y) / 2 * side);
    for (size_t at = 0; at < look.covered.size(); ++at) {
        if (look.covered[at] && std::abs(at % look.side - column) <= 1 && std::abs(at / look.side - row) <= 1) return true;
    }
    return false;
}

// The patient's side that lies on the image's right.
int32_t side_at_right(const Chest& chest, const lungsdk_film& stored, double sure) {
    const int32_t stated = chest.is_rotated ? LUNGSDK_SIDE_UNKNOWN : stored.side_at_right;
    const bool is_heart_at_left = chest.view.look.mirrored >= sure, is_heart_at_right = chest.view.look.mirrored <= 1 - sure;
    if (stated == LUNGSDK_SIDE_RIGHT) return is_heart_at_right ? LUNGSDK_SIDE_UNKNOWN : LUNGSDK_SIDE_RIGHT;
    if (stated == LUNGSDK_SIDE_LEFT) return is_heart_at_left ? LUNGSDK_SIDE_UNKNOWN : LUNGSDK_SIDE_LEFT;
    return is_heart_at_right ? LUNGSDK_SIDE_LEFT : LUNGSDK_SIDE_UNKNOWN;
}

}  // namespace

std::vector<Detection> uncovered(const std::vector<Detection>& detections, const Look& look, double threshold,
                                 const LocatorSettings& limits) {
    double lung_cells = 0, hidden_cells = 0;
    for (size_t at = 0; at < look.lungs.size(); ++at) lung_cells += look.lungs[at], hidden_cells += look.lungs[at] && look.covered[at];
    const double share = hidden_cells / std::max(1.0, lung_cells);
    const Corners lungs = look.lung_box();
    bool may_hide_one = look.is_lung_surely_covered, is_flagged = false;
    std::vector<Detection> clear;
    for (const Detection& detection : detections) {
        const bool is_strong = detection.score >= threshold;
        if (is_covered(detection.box, look)) {
            const Position at = within_lungs(detection.box, lungs);
            may_hide_one |= is_strong && at.x >= 0 && at.x <= 1 && at.y >= 0 && at.y <= 1;
        } else {
            is_flagged |= is_strong;
            clear.push_back(detection);
        }
    }
    if (share > limits.most_covered || clear.empty() || (may_hide_one && !is_flagged)) {
        throw Refusal{"obscured", "Glare, writing or a label hides part of a lung"};
    }
    return clear;
}

Json chest_mark(const Detection& detection, const Chest& chest, const lungsdk_film& stored, const LocatorSettings& limits) {
    const Corners corners = Homography(chest.view.corners)(detection.box);
    const auto across = [&](double x) { return std::lrint(std::clamp(x, double(chest.region.x0), double(chest.region.x1))); };
    const auto down = [&](double y) { return std::lrint(std::clamp(y, double(chest.region.y0), double(chest.region.y1))); };
    const Position low = lowest(corners), high = highest(corners), at = within_lungs(detection.box, chest.view.look.lung_box());
    Json mark = {{"box", {across(low.x), down(low.y), across(high.x), down(high.y)}},
                 {"score", detection.score},
                 {"side", nullptr},
                 {"zone", kZones[(at.y * 3 >= 1) + (at.y * 3 >= 2)]},
                 {"size_mm", nullptr}};
    const int32_t side = side_at_right(chest, stored, limits.side);
    if (side != LUNGSDK_SIDE_UNKNOWN && std::abs(at.x - 0.5) > kMidline) {
        mark["side"] = (side == LUNGSDK_SIDE_LEFT) == (at.x > 0.5) ? "left" : "right";
    }
    if (stored.column_spacing_mm > 0 && stored.row_spacing_mm > 0) {
        const auto length_to = [&](Position end) {
            return std::hypot((end.x - corners[0].x) * stored.column_spacing_mm, (end.y - corners[0].y) * stored.row_spacing_mm);
        };
        mark["size_mm"] = std::nearbyint(10 * std::max(length_to(corners[1]), length_to(corners[3]))) / 10;
    }
    return mark;
}

}  // namespace lungsdk
