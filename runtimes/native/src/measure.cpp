#include "measure.h"

#include <algorithm>

#include "errors.h"

namespace lungsdk {
namespace {

constexpr double kSpacings[] = {1.0, 1.5, 2.25, 3.375};
constexpr float kLeastHu = -1024, kMostHu = 300;
constexpr double kMaxThicknessMm = 5, kThinMm = 3, kRoundingMm = 0.05, kFound = 0.5, kFoundMass = 0.9;
constexpr int kSmallestMassVoxels = 15, kRecentrings = 2;

// What the graph made of one window.
struct Look {
    std::optional<Outline> outline;
    std::vector<float> hu;
    double found, score;
};

Look look_at(const Session& session, const Volume& volume, const Window& window, const Point& click) {
    std::vector<float> hu = volume.sample(window.points()), levels = hu;
    for (float& level : levels) level = (std::clamp(level, kLeastHu, kMostHu) - kLeastHu) / (kMostHu - kLeastHu);
    const Tensors outputs = session.run({{"window", levels}, {"fineness", {float(1 / window.spacing)}}});
    return {Outline::nearest(window, outputs.at("mask"), click), hu, outputs.at("found").at(0), outputs.at("score").at(0)};
}

void check_is_within_scan(const Volume& volume, const Outline& outline) {
    for (const int voxel : outline.voxels) {
        const Point at = outline.window.position(voxel), half_step = volume.slice_step() * 0.5;
        if (!volume.contains(at + half_step) || !volume.contains(at - half_step)) {
            throw Refusal{"nodule_cut_off", "What lies at this point reaches the edge of the scan, so its size is not known"};
        }
    }
}

Look fitted(const Session& session, const Volume& volume, const Point& click) {
    bool overflowed = false;
    std::optional<Outline> doubted;
    for (const double spacing : kSpacings) {
        const bool finest = spacing == kSpacings[0];
        Look look = look_at(session, volume, Window::around(click, spacing), click);
        if (!look.outline || !(overflowed || look.found >= (finest ? kFound : kFoundMass))) {
            if (!doubted) doubted = look.outline;
            continue;
        }
        for (int turn = 0; turn < kRecentrings; ++turn) {
            const Window window = Window::around(look.outline->centre(), spacing);
            if ((window.corner - look.outline->window.corner).length() == 0) break;
            Look again = look_at(session, volume, window, click);
            if (!again.outline) break;
            look = std::move(again);
        }
        if (!look.outline->fits()) overflowed = true;
        else if (finest || overflowed || look.outline->diameter_mm() >= kSmallestMassVoxels * spacing) return look;
    }
    if (overflowed) throw Refusal{"nodule_cut_off", "The mass is too large to outline, or has no clear edge"};
    if (doubted) check_is_within_scan(volume, *doubted);
    throw Refusal{"no_nodule", "No nodule was found at this point"};
}

}  // namespace

Measured measure(const Session& session, const Volume& volume, const Point& click) {
    if (!volume.contains(click)) {
        const auto [low, high] = volume.extent();
        const auto span = [](double from, double to) { return text(std::nearbyint(from), 9) + " to " + text(std::nearbyint(to), 9); };
        throw Refusal{"outside_volume", "The point lies outside the volume, which spans x " + span(low.x, high.x) + ", y " +
                                            span(low.y, high.y) + ", z " + span(low.z, high.z)};
    }
    const double coarseness = volume.coarseness();
    if (coarseness > kMaxThicknessMm + kRoundingMm) {
        throw Refusal{"thick_slices", "The slices are " + text(coarseness, 3) + " mm thick or apart, and the limit is 5"};
    }
    if (volume.least_in_slice_at(click) > -50) {
        throw Refusal{"not_hounsfield", "The slice at this point holds no air or lung, so its values are not those of a chest CT"};
    }
    const Look look = fitted(session, volume, click);
    check_is_within_scan(volume, *look.outline);
    if (coarseness > kThinMm + kRoundingMm && look.outline->diameter_mm() < 2 * coarseness) {
        throw Refusal{"thick_slices", "Slices of " + text(coarseness, 3) + " mm are too thick for a nodule this small"};
    }
    double total = 0;
    for (const int voxel : look.outline->voxels) total += look.hu[voxel];
    return {*look.outline, total / look.outline->voxels.size(), look.score};
}

}  // namespace lungsdk
