#include "locator.h"

#include <algorithm>
#include <cmath>

namespace lungsdk {
namespace {

constexpr size_t kContents = 6;

LocatorSettings settings_of(const Json& stored) {
    return {stored.at("margin"),  stored.at("tolerance"),      stored.at("child"),        stored.at("side"),
            stored.at("covered"), stored.at("surely_covered"), stored.at("most_covered"), stored.at("most_grain")};
}

std::vector<bool> reaching(const std::vector<float>& map, double least) {
    std::vector<bool> cells;
    for (const float value : map) cells.push_back(value >= float(least));
    return cells;
}

}  // namespace

Refusal refusal_for(Content content) {
    switch (content) {
        case Content::kPartialLungs: return {"partial_lungs", "The picture does not seem to show both lungs whole, from the front"};
        case Content::kSeveralChests: return {"several_chests", "The picture seems to show more than one chest"};
        case Content::kBlurred: return {"blurred", "The picture is too blurred to show a small nodule"};
        case Content::kPoorExposure:
            return {"poor_exposure", "Much of the lungs is plain black or plain white in the picture"};
        default: return {"not_frontal_chest", "The picture does not look like a frontal chest X-ray"};
    }
}

void Look::check_content() const {
    if (content[0] >= 0.5) return;
    throw refusal_for(Content(std::max_element(content.begin() + 1, content.end()) - content.begin()));
}

Corners Look::lung_box() const {
    Region box{side, side, 0, 0};
    for (size_t at = 0; at < lungs.size(); ++at) {
        const size_t x = at % side, y = at / side;
        if (lungs[at]) box = {std::min(box.x0, x), std::min(box.y0, y), std::max(box.x1, x + 1), std::max(box.y1, y + 1)};
    }
    const double cells = double(side);
    return box.x1 ? corners_of(box.x0 / cells, box.y0 / cells, box.x1 / cells, box.y1 / cells) : corners_of(0, 0, 1, 1);
}

Locator::Locator(const Bundle& bundle, const lungsdk_options& options)
    : settings(settings_of(bundle.manifest().at("settings"))),
      size(bundle.manifest().at("inputs").at(0).at("shape").at(2)),
      engine_(choose_engine(bundle, options)) {}

Look Locator::look(const Image& image) const {
    Tensors inputs;
    inputs["film"] = image.values;
    const Tensors outputs = engine_.session->run(inputs);
    const auto &turns = outputs.at("turn"), &points = outputs.at("corners"), &lungs = outputs.at("lungs");
    const size_t turn = std::max_element(turns.begin(), turns.end()) - turns.begin(), side = size_t(std::sqrt(lungs.size()));
    if (outputs.at("content").size() != kContents || side * side != lungs.size() || outputs.at("covered").size() != lungs.size()) {
        throw Fault(LUNGSDK_BAD_BUNDLE, "The bundle's locator does not give the outputs that this lungsdk reads.");
    }
    const auto& covered = outputs.at("covered");
    bool is_lung_surely_covered = false;
    for (size_t at = 0; at < lungs.size(); ++at) is_lung_surely_covered |= lungs[at] >= 0.5f && covered[at] >= float(settings.surely_covered);
    Corners corners;
    for (size_t at = 0; at < 4; ++at) corners[at] = {points.at(2 * at), points.at(2 * at + 1)};
    return {outputs.at("content"),
            turned(corners, turn),
            turn,
            outputs.at("inverted").at(0) >= 0.5,
            outputs.at("child").at(0),
            outputs.at("mirrored").at(0),
            side,
            reaching(lungs, 0.5),
            reaching(covered, settings.covered),
            is_lung_surely_covered};
}

}  // namespace lungsdk
