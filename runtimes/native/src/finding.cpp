#include "finding.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace lungsdk {
namespace {

constexpr double kMostLost = 0.03, kCroppedBelow = 0.7, kRotatedFrom = 0.1;
constexpr float kFlatSlope = 0.05f, kHeadroom = 0.5f;

// 16 x 16 values from the middle half of a picture, sorted.
std::vector<float> middle_values(const Image& image) {
    std::vector<float> values;
    for (size_t y = 8; y < 24; ++y) {
        for (size_t x = 8; x < 24; ++x) values.push_back(image.row(y * image.height / 32)[x * image.width / 32]);
    }
    std::sort(values.begin(), values.end());
    return values;
}

// One of the shrunk film's values for each cell of lung.
std::vector<float> lung_values(const Film& film, const View& view) {
    const auto place = [](double at, size_t first, size_t end, size_t count) {
        return size_t(std::clamp((at - first) / (end - first) * count, 0.0, count - 1.0));
    };
    const Homography to_picture(view.corners);
    const size_t side = view.look.side;
    std::vector<float> values;
    for (size_t cell = 0; cell < side * side; ++cell) {
        if (!view.look.lungs[cell]) continue;
        const Position at = to_picture(Position{(cell % side + 0.5) / side, (cell / side + 0.5) / side});
        const float* row = film.means.row(place(at.y, film.region.y0, film.region.y1, film.means.height));
        values.push_back(row[place(at.x, film.region.x0, film.region.x1, film.means.width)]);
    }
    return values.empty() ? middle_values(film.means) : values;
}

// Whether the window is flat at too many of these stored values.
bool loses(const Film& film, const std::vector<float>& values) {
    if (film.stored.window_width == 0) return false;
    const auto [least, most] = std::minmax_element(values.begin(), values.end());
    const float step = (*most - *least) / 50;
    std::vector<float> below = values, slopes = values;
    for (size_t at = 0; at < values.size(); ++at) below[at] -= step, slopes[at] += step;
    film.apply_luts(below), film.apply_luts(slopes);
    for (size_t at = 0; at < values.size(); ++at) slopes[at] = std::abs(slopes[at] - below[at]);
    const float flat = kFlatSlope * *std::max_element(slopes.begin(), slopes.end());
    return std::count_if(slopes.begin(), slopes.end(), [=](float slope) { return slope <= flat; }) > kMostLost * values.size();
}

std::optional<View> under_header_window(const Film& film, const Locator& locator) try {
    View view = framed(film, locator);
    if (loses(film, lung_values(film, view))) return std::nullopt;
    return view;
} catch (const Refusal&) {
    if (loses(film, middle_values(film.means))) return std::nullopt;
    throw;
}

void take_own_window(Film& film) {
    const std::vector<float> values = middle_values(film.means);
    const float low = values[2], high = values[values.size() - 3], room = kHeadroom * (high - low);
    film.stored.window_width = 0;
    film.lowest = low - room, film.highest = high + room;
}

// Raw values as a film shows them: by their logarithm, with bones white.
Image developed(const lungsdk_film& stored) {
    Image image = block_means(stored, {0, 0, stored.width, stored.height}, 1, 1);
    if (stored.values == LUNGSDK_RAW_LINEAR) {
        rescale(stored, image.values);
        const float floor = std::max(middle_values(image).back(), 1e-20f) / 2000;
        for (float& value : image.values) value = std::log(std::max(value, floor));
    }
    for (float& value : image.values) value = -value;
    return image;
}

lungsdk_film film_of(const Image& image) {
    lungsdk_film film{};
    film.pixels = image.values.data();
    film.type = LUNGSDK_FLOAT32;
    film.width = image.width, film.height = image.height;
    film.row_stride_bytes = image.width * sizeof(float), film.length_bytes = image.values.size() * sizeof(float);
    return film;
}

}  // namespace

Chest find_chest(const lungsdk_film& stored, const Locator& locator) {
    const bool is_raw = stored.values != LUNGSDK_FOR_PRESENTATION;
    const Image pixels = is_raw ? developed(stored) : Image{0, 0};
    Film film = shrunk(is_raw ? film_of(pixels) : stored, locator.size);
    std::optional<View> view = is_raw ? std::nullopt : under_header_window(film, locator);
    const bool is_rewindowed = !view;
    if (!view) {
        take_own_window(film);
        view = framed(film, locator);
    }
    const Corners& corners = view->corners;
    const bool is_bordered = sides(corners).x * sides(corners).y < kCroppedBelow * stored.width * stored.height;
    const bool is_rotated = std::abs(std::atan2(corners[1].y - corners[0].y, corners[1].x - corners[0].x)) >= kRotatedFrom;
    std::vector<const char*> corrections;
    if (view->is_cut_out || is_bordered) corrections.push_back("cropped");
    if (is_rotated) corrections.push_back("rotated");
    if (view->is_inverted) corrections.push_back("inverted");
    if (is_rewindowed) corrections.push_back("window");
    return {std::move(*view), film.region, is_rotated, corrections};
}

}  // namespace lungsdk
