#include "outline.h"

#include <algorithm>

namespace lungsdk {
namespace {

constexpr int kSide = Window::kSide;
constexpr double kPi = 3.14159265358979323846;
constexpr int kDirections = 60;

std::array<int, 3> place_of(int voxel) { return {voxel % kSide, voxel / kSide % kSide, voxel / kSide / kSide}; }

template <typename Visit>
void each_neighbour(int voxel, Visit visit) {
    const auto [x, y, z] = place_of(voxel);
    for (int k = std::max(z - 1, 0); k <= std::min(z + 1, kSide - 1); ++k) {
        for (int j = std::max(y - 1, 0); j <= std::min(y + 1, kSide - 1); ++j) {
            for (int i = std::max(x - 1, 0); i <= std::min(x + 1, kSide - 1); ++i) visit((k * kSide + j) * kSide + i);
        }
    }
}

}  // namespace

Window Window::around(const Point& point, double spacing) {
    const auto snapped = [&](double at) { return std::floor(at / spacing - (kSide - 1) / 2.0 + 0.5) * spacing; };
    return {{snapped(point.x), snapped(point.y), snapped(point.z)}, spacing};
}

Point Window::position(int voxel) const {
    const auto [x, y, z] = place_of(voxel);
    return Point{double(x), double(y), double(z)} * spacing + corner;
}

std::vector<Point> Window::points() const {
    std::vector<Point> all(kVoxels);
    for (int voxel = 0; voxel < kVoxels; ++voxel) all[voxel] = position(voxel);
    return all;
}

std::optional<Outline> Outline::nearest(const Window& window, const std::vector<float>& probability, const Point& point,
                                        const OutlineSettings& settings) {
    const double peak = *std::max_element(probability.begin(), probability.end());
    const float level = float(std::min(settings.level, std::max(settings.least_level, settings.peak_share * peak)));
    int seed = -1;
    double least = INFINITY;
    for (int voxel = 0; voxel < Window::kVoxels; ++voxel) {
        if (!(probability.at(voxel) >= level)) continue;
        const double distance = (window.position(voxel) - point).length() / window.spacing;
        if (distance < least) least = distance, seed = voxel;
    }
    if (least > settings.reach_voxels) return std::nullopt;

    std::vector<int> voxels{seed};
    std::vector<char> seen(Window::kVoxels);
    seen[seed] = true;
    double filled = 0;  // voxels count by their probability, those around the edge too
    for (size_t next = 0; next < voxels.size(); ++next) {
        filled += std::max<double>(probability[voxels[next]], settings.level + 0.01);
        each_neighbour(voxels[next], [&](int voxel) {
            if (seen[voxel]) return;
            seen[voxel] = true;
            if (probability[voxel] >= level) voxels.push_back(voxel);
            else filled += probability[voxel];
        });
    }
    return Outline{window, voxels, filled * std::pow(window.spacing, 3)};
}

Point Outline::centre() const {
    Point sum{};
    for (const int voxel : voxels) sum = sum + window.position(voxel);
    const double count = static_cast<double>(voxels.size());
    return {sum.x / count, sum.y / count, sum.z / count};
}

bool Outline::fits(const OutlineSettings& settings) const {
    for (int axis = 0; axis < 3; ++axis) {
        int low = kSide, high = 0;
        for (const int voxel : voxels) low = std::min(low, place_of(voxel)[axis]), high = std::max(high, place_of(voxel)[axis]);
        if (low == 0 || high == kSide - 1 || high - low >= settings.widest_voxels) return false;
    }
    return true;
}

double Outline::diameter_mm() const {
    double widest = 0;
    for (int direction = 0; direction < kDirections; ++direction) {
        const double sine = std::sin(kPi * direction / kDirections), cosine = std::cos(kPi * direction / kDirections);
        std::vector<double> lows(kSide, INFINITY), highs(kSide, -INFINITY);
        for (const int voxel : voxels) {
            const auto [x, y, z] = place_of(voxel);
            lows[z] = std::min(lows[z], y * sine + x * cosine), highs[z] = std::max(highs[z], y * sine + x * cosine);
            widest = std::max(widest, highs[z] - lows[z]);
        }
    }
    return (widest + 1) * window.spacing;
}

}  // namespace lungsdk
