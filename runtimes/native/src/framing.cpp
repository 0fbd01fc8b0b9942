#include "framing.h"

#include <algorithm>
#include <cmath>

#include "straightening.h"

namespace lungsdk {
namespace {

constexpr int kCloserLooks = 3;
constexpr double kStill = 0.015;
constexpr double kAstray = 0.15;  // corners that still move this far in the last look are no film's
constexpr size_t kMinShortSide = 160;
constexpr Corners kSquare = corners_of(0, 0, 1, 1);

View seen(Image image, const Corners& corners, bool is_inverted, const Locator& locator) {
    Look look = locator.look(image);
    return {std::move(image), corners, is_inverted, std::move(look)};
}

void check_size(const Corners& corners) {
    const size_t width = std::lrint(sides(corners).x), height = std::lrint(sides(corners).y);
    if (std::max(width, height) >= kMinSide && std::min(width, height) >= kMinShortSide) return;
    throw Refusal{"too_small",
                  "The film spans only " + std::to_string(width) + " x " + std::to_string(height) + " pixels, too few to show a nodule",
                  "Export it at its original size, or photograph it again from closer."};
}

// The mean diagonal detail in the middle half of a square image.
double grain(const Image& image) {
    const size_t eighth = image.width / 8;
    double sum = 0;
    for (size_t y = 2 * eighth; y < 6 * eighth; y += 2) {
        const float *upper = image.row(y), *lower = image.row(y + 1);
        for (size_t x = 2 * eighth; x < 6 * eighth; x += 2) sum += std::abs(upper[x] - upper[x + 1] - (lower[x] - lower[x + 1]));
    }
    return sum / double(4 * eighth * eighth);
}

Corners film_in(const View& view, const Region& region) {
    const Corners corners = Homography(view.corners)(view.look.corners);
    Position centre{0, 0};
    for (const Position& corner : corners) centre = {centre.x + corner.x / 4, centre.y + corner.y / 4};
    const bool is_inside = centre.x > region.x0 && centre.y > region.y0 && centre.x < region.x1 && centre.y < region.y1;
    if (is_inside && is_plausible(corners)) return corners;
    view.look.check_content();
    throw refusal_for(Content::kNotFrontalChest);
}

bool fills(const View& view, const Locator& locator) {
    return furthest(view.look.corners, turned(kSquare, view.look.turn)) <= locator.settings.tolerance;
}

View righted(const View& whole, const Locator& locator) {
    Image image = whole.image;
    const size_t last = image.width - 1;
    for (size_t turn = 0; turn < whole.look.turn; ++turn) {
        const Image before = image;
        for (size_t y = 0; y <= last; ++y) {
            for (size_t x = 0; x <= last; ++x) image.row(y)[x] = before.row(last - x)[y];
        }
    }
    for (float& value : image.values) value = whole.look.is_negative ? 1 - value : value;
    return seen(std::move(image), turned(whole.corners, whole.look.turn), whole.look.is_negative, locator);
}

// Or else `whole`, if a closer look shows that the film fills it after all.
View cut_out(const Film& film, const View& whole, const Locator& locator) {
    const double margin = locator.settings.margin, inset = margin / (1 + 2 * margin);
    View view = whole;
    double moved = 1;
    for (int look = 0; look < kCloserLooks && moved >= kStill; ++look) {
        const Corners corners = Homography(film_in(view, film.region))(corners_of(-margin, -margin, 1 + margin, 1 + margin));
        const bool is_negative = view.shows_negative_film();
        view = seen(straightened(film, corners, is_negative, locator.size), corners, is_negative, locator);
        moved = furthest(view.look.corners, corners_of(inset, inset, 1 - inset, 1 - inset));
    }
    const Corners corners = film_in(view, film.region);
    const Position extent{double(film.region.x1 - film.region.x0), double(film.region.y1 - film.region.y0)};
    const bool is_negative = view.shows_negative_film();
    if (furthest(corners, whole.corners, extent) <= locator.settings.tolerance && is_negative == whole.is_inverted) return whole;
    view.look.check_content();
    if (moved > kAstray) throw refusal_for(Content::kNotFrontalChest);
    check_size(corners);
    view = seen(without_moire(straightened(film, corners, is_negative, locator.size)), corners, is_negative, locator);
    view.is_cut_out = true;
    return view;
}

}  // namespace

View framed(const Film& film, const Locator& locator) {
    const Corners frame = corners_of(double(film.region.x0), double(film.region.y0), double(film.region.x1), double(film.region.y1));
    check_size(frame);
    View view = seen(to_grid(film, locator.size), frame, false, locator);
    if (view.look.content[size_t(Content::kSeveralChests)] >= 0.5 || fills(view, locator)) view.look.check_content();
    if (view.look.turn || view.look.is_negative) view = righted(view, locator);
    if (!fills(view, locator)) view = cut_out(film, view, locator);
    view.look.check_content();
    if (view.look.turn || view.look.is_negative) throw refusal_for(Content::kNotFrontalChest);
    if (view.look.child >= locator.settings.child) {
        throw Refusal{"too_young", "The chest looks like a child's, and the model is for adults"};
    }
    if (grain(view.image) > locator.settings.most_grain) {
        throw Refusal{"poor_exposure", "The picture is too grainy to show a small nodule",
                      "Take it again on a brighter light box and from closer, or export the original file."};
    }
    return view;
}

}  // namespace lungsdk
