#include "model.h"

#include <algorithm>

#include "built.h"
#include "measure.h"

using namespace lungsdk;

namespace {

const std::string kFilm = "cxr-detection", kNodule = "ct-nodule", kFeatures = "classification";
const std::string kPrepared = "prepared-classification", kClinicalStep = "ClinicalRow";
// In the order of the graph's `check` output, after "a whole frontal chest".
const Refusal kCheckRefusals[] = {
    refusal_for(Content::kNotFrontalChest),
    refusal_for(Content::kPartialLungs),
    {"inverted", "The picture looks like a negative, with dark bones"},
    {"rotated", "The picture looks turned on its side or upside down"},
};

double rounded(double value, int decimals = 4) { return std::nearbyint(value * std::pow(10, decimals)) / std::pow(10, decimals); }

const char* c_text(const Json& value) { return value.get_ref<const std::string&>().c_str(); }

Json refused(const Refusal& refusal) {
    static const Json remedies = Json::parse(kReasons);
    const char* status = remedies.at("error").contains(refusal.code) ? "error" : "not_assessed";
    const std::string remedy = refusal.remedy.empty() ? c_text(remedies.at(status).at(refusal.code)) : refusal.remedy;
    const std::string message = refusal.cause + ". " + remedy;
    return {{"status", status}, {"reason", {{"code", refusal.code}, {"message", message}}}};
}

// Those that reach the threshold. A score of 0 after the first is an unused place.
std::vector<Detection> reported(const std::vector<Detection>& detections, double threshold) {
    std::vector<Detection> kept;
    for (const Detection& each : detections) {
        if (each.score >= threshold && (each.score > 0 || &each == &detections[0])) kept.push_back(each);
    }
    return kept;
}

}  // namespace

lungsdk_model::lungsdk_model(const char* name, const lungsdk_options& options) : bundle_(name) {
    const Json& manifest = bundle_.manifest();
    const std::string task = manifest.at("task");
    if (task == kPrepared) {
        const Json& host = manifest.at("host");
        if (host.at("step") != kClinicalStep) {
            throw Fault(LUNGSDK_BAD_BUNDLE, std::string(c_text(manifest.at("name"))) + " needs the host step " +
                                                c_text(host.at("step")) + ", which only the Python SDK has.");
        }
        for (const auto& range : host.at("settings").at("ranges").get_ref<const Json::object_t&>()) {
            features_.push_back(range.first.c_str());
        }
    } else if (task != kFilm && task != kNodule && task != kFeatures) {
        throw Fault(LUNGSDK_BAD_BUNDLE, "The bundle is for " + task + ", which this lungsdk cannot run. Upgrade lungsdk.");
    }
    engine_ = choose_engine(bundle_, options);
    if (const Json digest = manifest.value("locator", Json()); task == kFilm && !digest.is_null()) {
        lungsdk_options own = options;
        own.runtime = engine_.choice.runtime.c_str();
        own.precision = engine_.choice.precision == "fp32" ? "fp32" : nullptr;
        own.threads = 1;  // it is too small to gain from more, which would contend with the detector's
        locator_.emplace(bundle_.nested("locator", digest), own);
        if (manifest.at("inputs").at(0).at("shape").at(2) != locator_->size) throw bundle_.damaged("its locator has another grid");
    }
    for (const Json& label : manifest.at("labels")) labels_.push_back(c_text(label));
    size_t feature_count = task == kFeatures || task == kPrepared;
    for (const Json& side : manifest.at("inputs").at(0).at("shape")) feature_count *= side.get<size_t>();
    if (task == kPrepared && feature_count != features_.size()) throw bundle_.damaged("its features do not fit its graph");
    info_ = {sizeof info_,
             c_text(manifest.at("name")),
             c_text(manifest.at("version")),
             c_text(manifest.at("digest")),
             c_text(manifest.at("task")),
             engine_.choice.runtime.c_str(),
             engine_.choice.precision.c_str(),
             engine_.choice.device.c_str(),
             options.threshold ? *options.threshold : manifest.at("threshold").get<double>(),
             labels_.size(),
             labels_.data(),
             feature_count,
             features_.empty() ? nullptr : features_.data()};
}

Json lungsdk_model::assess_film(const lungsdk_film& film) const try {
    require(info_.task == kFilm, "This model does not read films.");
    check_film(film);
    return result(locator_ ? on_located_chest(film) : on_whole_film(film));
} catch (const Refusal& refusal) {
    return result(refused(refusal));
}

Json lungsdk_model::on_located_chest(const lungsdk_film& film) const {
    const Chest chest = find_chest(film, *locator_);
    const auto clear = uncovered(detect(chest.view.image), chest.view.look, info_.threshold, locator_->settings);
    Json fields = scored(clear.at(0).score);
    for (const Detection& each : reported(clear, info_.threshold)) {
        fields["findings"].push_back(chest_mark(each, chest, film, locator_->settings));
    }
    fields["corrections"] = chest.corrections;
    return fields;
}

Json lungsdk_model::on_whole_film(const lungsdk_film& stored) const {
    if (stored.values != LUNGSDK_FOR_PRESENTATION) throw Refusal{"unprocessed", "This bundle takes no raw detector values"};
    const size_t size = bundle_.manifest().at("inputs").at(0).at("shape").at(2);
    const Film film = shrunk(stored, size);
    const auto across = [&](double x) { return std::lrint(x * (film.region.x1 - film.region.x0) + film.region.x0); };
    const auto down = [&](double y) { return std::lrint(y * (film.region.y1 - film.region.y0) + film.region.y0); };
    const auto detections = detect(to_grid(film, size));
    Json fields = scored(detections.at(0).score);
    for (const auto& [box, score] : reported(detections, info_.threshold)) {
        fields["findings"].push_back({{"box", {across(box[0].x), down(box[0].y), across(box[2].x), down(box[2].y)}}, {"score", score}});
    }
    return fields;
}

std::vector<Detection> lungsdk_model::detect(Image image) const {
    Tensors inputs;
    inputs["film"] = std::move(image.values);
    const Tensors outputs = engine_.session->run(inputs);
    const auto &check = outputs.at("check"), &scores = outputs.at("scores"), &boxes = outputs.at("boxes");
    if (!(check.at(0) >= bundle_.manifest().at("settings").at("least_chest_probability").get<double>())) {
        size_t worst = 0;
        for (size_t at = 1; at < std::size(kCheckRefusals); ++at) worst = check.at(at + 1) > check.at(worst + 1) ? at : worst;
        throw kCheckRefusals[worst];
    }
    std::vector<Detection> detections;
    for (size_t mark = 0, at = 0; mark < scores.size(); ++mark, at += 4) {
        detections.push_back({corners_of(boxes.at(at), boxes.at(at + 1), boxes.at(at + 2), boxes.at(at + 3)), rounded(scores[mark])});
    }
    return detections;
}

Json lungsdk_model::assess_nodule(const lungsdk_volume& given, const Point& click) const try {
    require(info_.task == kNodule, "This model does not read CT volumes.");
    require(click.length() < 1e9, "The point must be finite.");
    const Volume volume(given);
    Json fields, finding = {{"at", {click.x, click.y, click.z}}};
    for (const char* key : {"status", "reason", "centre_mm", "diameter_mm", "volume_mm3", "mean_hu", "score", "flagged"}) {
        finding[key] = nullptr;
    }
    try {
        const Measured measured = measure(*engine_.session, CtSettings(bundle_.manifest().at("settings")), volume, click);
        const Point centre = measured.outline.centre();
        finding["centre_mm"] = {rounded(centre.x, 1), rounded(centre.y, 1), rounded(centre.z, 1)};
        finding["diameter_mm"] = rounded(measured.outline.diameter_mm(), 1);
        finding["volume_mm3"] = rounded(measured.outline.volume_mm3, 1);
        finding["mean_hu"] = std::llrint(measured.mean_hu);
        fields = scored(measured.score);
    } catch (const Refusal& refusal) {
        fields = refused(refusal);
    }
    finding.update(fields);
    fields["findings"] = Json::array({finding});
    return result(fields);
} catch (const Refusal& refusal) {
    return result(refused(refusal));
}

Json lungsdk_model::assess_features(const float* values, size_t count) const try {
    require(info_.feature_count, "This model does not read feature vectors.");
    require(count == info_.feature_count, "count is not the model's feature_count.");
    for (size_t at = 0; at < features_.size(); ++at) {
        const Json& range = bundle_.manifest().at("host").at("settings").at("ranges").at(features_[at]);
        const float low = range.at(0), high = range.at(1);
        if (!(values[at] >= low && values[at] <= high)) {
            throw Refusal{"invalid_row", std::string("The case: ") + features_[at] + " must lie between " + text(low) +
                                             " and " + text(high) + ", not " + text(values[at])};
        }
    }
    const auto is_finite = [](float value) { return std::isfinite(value); };
    if (!std::all_of(values, values + count, is_finite)) throw Refusal{"invalid_input", "This model takes finite numbers"};
    const Tensors outputs = engine_.session->run({{"input", {values, values + count}}});
    const auto& chances = outputs.at("classes");
    if (!std::all_of(chances.begin(), chances.end(), is_finite)) {
        throw Refusal{"invalid_input", "The values are too large for this model"};
    }
    Json fields = scored(outputs.at("score").at(0));
    for (size_t at = 0; at < labels_.size(); ++at) fields["classes"][labels_[at]] = rounded(chances.at(at));
    return result(fields);
} catch (const Refusal& refusal) {
    return result(refused(refusal));
}

Json lungsdk_model::scored(double score) const {
    return {{"status", "ok"}, {"score", rounded(score)}, {"flagged", rounded(score) >= info_.threshold}};
}

Json lungsdk_model::result(const Json& fields) const {
    Json whole;
    for (const char* key : {"input", "status", "reason", "score", "flagged", "findings", "corrections", "classes", "parts", "source"}) {
        whole[key] = nullptr;
    }
    whole.update({{"findings", Json::array()},
                  {"corrections", Json::array()},
                  {"model", {{"name", info_.name}, {"version", info_.version}, {"digest", info_.digest}}},
                  {"runtime", info_.runtime},
                  {"precision", info_.precision},
                  {"device", info_.device},
                  {"threshold", info_.threshold},
                  {"skipped_files", 0},
                  {"files", Json::array()}});
    whole.update(fields);
    return whole;
}
