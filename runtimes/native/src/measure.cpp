#include "measure.h"

#include <algorithm>

#include "errors.h"

namespace lungsdk {
namespace {

constexpr double kMaxThicknessMm = 5, kThinMm = 3, kRoundingMm = 0.05;
constexpr int kRecentrings = 2;

// What the graph made of one window.
struct Segmentation {
    std::optional<Outline> outline;
    std::vector<float> hu;
    double found, score;
};

Segmentation segment(const Session& session, const CtSettings& settings, const Volume& volume, const Window& window, const Point& click) {
    std::vector<float> hu = volume.sample(window.points()), levels = hu;
    const float least = settings.least_hu, most = settings.most_hu;
    for (float& level : levels) level = (std::min(std::max(level, least), most) - least) / (most - least);
    const Tensors outputs = session.run({{"window", levels}, {"fineness", {float(1 / window.spacing)}}});
    const auto outline = Outline::nearest(window, outputs.at("mask"), click, settings.outline);
    return {outline, hu, outputs.at("found").at(0), outputs.at("score").at(0)};
}

void check_is_within_scan(const Volume& volume, const Outline& outline) {
    for (const int voxel : outline.voxels) {
        const Point at = outline.window.position(voxel), half_step = volume.slice_step() * 0.5;
        if (!volume.contains(at + half_step) || !volume.contains(at - half_step)) {
            throw Refusal{"nodule_cut_off", "What lies at this point reaches the edge of the scan, so its size is not known"};
        }
    }
}

Segmentation fitted(const Session& session, const CtSettings& settings, const Volume& volume, const Point& click) {
    bool overflowed = false;
    std::optional<Outline> doubted;
    for (const double spacing : settings.spacings_mm) {
        const bool finest = spacing == settings.spacings_mm[0];
        Segmentation segmented = segment(session, settings, volume, Window::around(click, spacing), click);
        if (!segmented.outline || !(overflowed || segmented.found >= (finest ? settings.found : settings.found_mass))) {
            if (!doubted) doubted = segmented.outline;
            continue;
        }
        for (int turn = 0; turn < kRecentrings; ++turn) {
            const Window window = Window::around(segmented.outline->centre(), spacing);
            if ((window.corner - segmented.outline->window.corner).length() == 0) break;
            Segmentation again = segment(session, settings, volume, window, click);
            if (!again.outline) break;
            segmented = std::move(again);
        }
        if (!segmented.outline->fits(settings.outline)) overflowed = true;
        else if (finest || overflowed || segmented.outline->diameter_mm() >= settings.smallest_mass_voxels * spacing) return segmented;
    }
    if (overflowed) throw Refusal{"nodule_cut_off", "The mass is too large to outline, or has no clear edge"};
    if (doubted) check_is_within_scan(volume, *doubted);
    throw Refusal{"no_nodule", "No nodule was found at this point"};
}

// As in sdk/lungsdk/imaging/hounsfield.py, which gives the reasons.
void check_is_hounsfield(const std::vector<float>& values) {
    const auto share = [&](float low, float high) {
        const auto is_between = [&](float value) { return value > low && value < high; };
        return static_cast<double>(std::count_if(values.begin(), values.end(), is_between)) / values.size();
    };
    const float least = *std::min_element(values.begin(), values.end());
    if (least > -50) {
        throw Refusal{"not_hounsfield", "The slice at this point holds no air or lung, so its values are not those of a chest CT"};
    }
    const double bone = share(700, INFINITY), lung = share(-950, -200);
    if (bone > 0.05 && bone > 4 * lung) {
        throw Refusal{"not_hounsfield", "The values are about 1,000 too high, as if the rescale intercept were lost"};
    }
    if (share(-1950, -1200) > 0.03 && share(-300, INFINITY) < 0.03) {
        throw Refusal{"not_hounsfield", "The values are about 1,000 too low, as if the intercept were applied twice"};
    }
    if (least > -700 && static_cast<double>(std::count(values.begin(), values.end(), least)) / values.size() > 0.2) {
        throw Refusal{"not_hounsfield", "The values are clipped to a window that leaves out the lung"};
    }
}

}  // namespace

CtSettings::CtSettings(const Json& settings)
    : least_hu(settings.at("hu_range").at(0)),
      most_hu(settings.at("hu_range").at(1)),
      spacings_mm(settings.at("spacings_mm").get<std::vector<double>>()),
      found(settings.at("found")),
      found_mass(settings.at("found_mass")),
      smallest_mass_voxels(settings.at("smallest_mass_voxels")) {
    const Json& own = settings.at("outline");
    outline = {own.at("level"), own.at("peak_share"), own.at("least_level"), own.at("reach_voxels"), own.at("widest_voxels")};
}

Measured measure(const Session& session, const CtSettings& settings, const Volume& volume, const Point& click) {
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
    check_is_hounsfield(volume.sparse_slice_at(click));
    const Segmentation segmented = fitted(session, settings, volume, click);
    check_is_within_scan(volume, *segmented.outline);
    if (coarseness > kThinMm + kRoundingMm && segmented.outline->diameter_mm() < 2 * coarseness) {
        throw Refusal{"thick_slices", "Slices of " + text(coarseness, 3) + " mm are too thick for a nodule this small"};
    }
    double total = 0;
    for (const int voxel : segmented.outline->voxels) total += segmented.hu[voxel];
    return {*segmented.outline, total / segmented.outline->voxels.size(), segmented.score};
}

}  // namespace lungsdk
