// Right and wrong calls, on the runtime that is named.
#include <filesystem>
#include <functional>

#include "cases.h"

namespace fs = std::filesystem;

namespace {

// The status, or for a call that worked, the reason's code or "ok". Frees the result.
std::string outcome(lungsdk_status status, lungsdk_result*& result) {
    CHECK((status == LUNGSDK_OK) == (result != nullptr));
    if (status) return status == LUNGSDK_BAD_ARGUMENT && *lungsdk_last_error() ? "bad argument" : "failed";
    const lungsdk_verdict* verdict = lungsdk_result_verdict(result);
    CHECK(verdict->reason_code ? std::isnan(verdict->score) && verdict->flagged == -1 : verdict->score >= 0);
    const std::string code = verdict->reason_code ? verdict->reason_code : "ok";
    lungsdk_result_free(result);
    return code;
}

void films(lungsdk_model* model) {
    Chest chest;
    lungsdk_result* result = nullptr;
    const auto with = [&](const std::function<void(lungsdk_film&)>& change) {
        lungsdk_film film = chest.film;
        change(film);
        return outcome(lungsdk_assess_film(model, &film, &result), result);
    };
    CHECK(lungsdk_assess_film(model, &chest.film, &result) == LUNGSDK_OK);
    CHECK(lungsdk_result_verdict(result)->flagged == 1);
    CHECK(lungsdk_result_mark(result, 0)->score == lungsdk_result_verdict(result)->score);
    CHECK(!lungsdk_result_mark(result, lungsdk_result_mark_count(result)) && !lungsdk_result_nodule(result));
    lungsdk_result_free(result);

    lungsdk_film negative = chest.film;
    negative.polarity = LUNGSDK_BONES_DARK;
    negative.column_spacing_mm = negative.row_spacing_mm = 1;
    CHECK(lungsdk_assess_film(model, &negative, &result) == LUNGSDK_OK);
    const lungsdk_verdict* verdict = lungsdk_result_verdict(result);
    CHECK(verdict->flagged == 1 && verdict->correction_count == 1 && std::string(verdict->corrections[0]) == "inverted");
    CHECK(lungsdk_result_mark(result, 0)->zone && lungsdk_result_mark(result, 0)->size_mm > 5);
    lungsdk_result_free(result);

    // As a program that was built with the header of 0.4 calls it.
    CHECK(with([](auto& film) { film.size = offsetof(lungsdk_film, column_spacing_mm), film.values = 9; }) == "ok");
    CHECK(with([](auto& film) { film.width = film.height = 1; }) == "too_small");
    CHECK(with([](auto& film) { film.height = 1; }) != "ok");
    for (const auto& mistake : std::initializer_list<std::function<void(lungsdk_film&)>>{
             [](auto& film) { film.size = 0; },
             [](auto& film) { film.size += 8; },
             [](auto& film) { film.pixels = nullptr; },
             [](auto& film) { film.type = 0; },
             [](auto& film) { film.polarity = 2; },
             [](auto& film) { film.window_function = -1; },
             [](auto& film) { film.values = 3; },
             [](auto& film) { film.side_at_right = 3; },
             [](auto& film) { film.row_spacing_mm = NAN; },
             [](auto& film) { film.window_centre = NAN; },
             [](auto& film) { film.width = 0; },
             [](auto& film) { film.height = 0; },
             [](auto& film) { film.height += 1; },
             [](auto& film) { film.length_bytes -= 1; },
             [](auto& film) { film.row_stride_bytes = 0; },
             [](auto& film) { film.row_stride_bytes -= 1; },
             [](auto& film) { film.row_stride_bytes = SIZE_MAX; },
             [](auto& film) { film.width = SIZE_MAX / 4 + 2; },
             [](auto& film) { film.height = SIZE_MAX; },
         }) {
        CHECK(with(mistake) == "bad argument");
    }
    CHECK(outcome(lungsdk_assess_film(nullptr, &chest.film, &result), result) == "bad argument");
    CHECK(outcome(lungsdk_assess_film(model, nullptr, &result), result) == "bad argument");
    CHECK(outcome(lungsdk_assess_features(model, chest.pixels.data(), 4, &result), result) == "bad argument");
    CHECK(lungsdk_assess_film(model, &chest.film, nullptr) == LUNGSDK_BAD_ARGUMENT);
    chest.pixels[1000] = NAN;
    CHECK(with([](auto&) {}) == "invalid_array");
}

void volumes(lungsdk_model* model) {
    Ball ball;
    lungsdk_result* result = nullptr;
    const auto with = [&](const std::function<void(lungsdk_volume&)>& change) {
        lungsdk_volume volume = ball.volume;
        change(volume);
        return outcome(lungsdk_assess_nodule(model, &volume, Ball::kCentre, &result), result);
    };
    CHECK(lungsdk_assess_nodule(model, &ball.volume, Ball::kCentre, &result) == LUNGSDK_OK);
    CHECK(std::abs(lungsdk_result_nodule(result)->diameter_mm - Ball::kDiameter) < 2);
    CHECK(std::abs(lungsdk_result_nodule(result)->centre_mm[2] - 24) < 1);
    lungsdk_result_free(result);

    CHECK(with([](auto& volume) { volume.origin_mm[0] = 100; }) == "outside_volume");
    CHECK(with([](auto& volume) { volume.thickness_mm = 8; }) == "thick_slices");
    CHECK(with([](auto& volume) { volume.rescale_intercept = 1024; }) == "not_hounsfield");
    CHECK(with([](auto& volume) { volume.slices = 1; }) == "no_series");
    for (const double step : {0.0, 1e-300, 1e300, double(NAN), double(INFINITY)}) {
        CHECK(with([&](auto& volume) { volume.slice_step_mm[2] = step; }) != "ok");
        CHECK(with([&](auto& volume) { volume.row_step_mm[1] = step; }) != "ok");
    }
    CHECK(with([](auto& volume) { volume.slices += 1; }) == "bad argument");
    CHECK(with([](auto& volume) { volume.slice_stride_bytes = volume.row_stride_bytes; }) == "bad argument");
    CHECK(with([](auto& volume) { volume.voxels = nullptr; }) == "bad argument");
    const double nowhere[] = {NAN, 0, 0};
    for (const double* point : {nowhere, static_cast<const double*>(nullptr)}) {
        CHECK(outcome(lungsdk_assess_nodule(model, &ball.volume, point, &result), result) == "bad argument");
    }
    const Chest chest;
    CHECK(outcome(lungsdk_assess_film(model, &chest.film, &result), result) == "bad argument");
}

void bundles(const std::string& runtime) {
    const fs::path copy = "damaged-" + runtime;
    lungsdk_model* model = nullptr;
    const auto status_after = [&](const std::function<void()>& damage) {
        fs::remove_all(copy);
        fs::copy(MODELS "/ct-nodule", copy);
        damage();
        return lungsdk_open(copy.string().c_str(), nullptr, &model);
    };
    const auto overwrite = [&](const char* name, int place, const std::string& text) {
        return [=] { std::fstream(copy / name, std::ios::in | std::ios::out | std::ios::binary).seekp(place) << text; };
    };
    CHECK(status_after([&] { fs::remove(copy / "model.onnx"); }) == LUNGSDK_BAD_BUNDLE);
    CHECK(status_after([&] { fs::resize_file(copy / "manifest.json", 500); }) == LUNGSDK_BAD_BUNDLE);
    CHECK(status_after(overwrite("model.int8.onnx", 5000, "damage")) == LUNGSDK_BAD_BUNDLE);
    CHECK(status_after(overwrite("manifest.json", 1, " ")) == LUNGSDK_BAD_BUNDLE);
    CHECK(status_after(overwrite("manifest.json", 0, std::string(1000000, '['))) == LUNGSDK_BAD_BUNDLE);
    fs::remove_all(copy);
    CHECK(lungsdk_open("no such model", nullptr, &model) == LUNGSDK_BAD_BUNDLE && !model);
    CHECK(lungsdk_open(nullptr, nullptr, &model) == LUNGSDK_BAD_ARGUMENT);
    CHECK(lungsdk_open("ct-nodule", nullptr, nullptr) == LUNGSDK_BAD_ARGUMENT);

    lungsdk_options options{};
    CHECK(lungsdk_open("ct-nodule", &options, &model) == LUNGSDK_BAD_ARGUMENT);
    options.size = sizeof options;
    options.runtime = "abacus";
    CHECK(lungsdk_open("ct-nodule", &options, &model) == LUNGSDK_ENGINE_FAILED);
    const double threshold = NAN;
    options.threshold = &threshold;
    CHECK(lungsdk_open("ct-nodule", &options, &model) == LUNGSDK_BAD_ARGUMENT);
}

}  // namespace

int main(int count, char** arguments) {
    CHECK(count == 2);
    lungsdk_model *film_model = opened("cxr-nodule", arguments[1]), *ct_model = opened("ct-nodule", arguments[1]);
    for (const lungsdk_model* model : {film_model, ct_model}) {
        const lungsdk_info* info = lungsdk_model_info(model);
        CHECK(std::string(info->runtime) == arguments[1]);
        std::cout << info->name << ": " << info->precision << " on " << info->runtime << "\n";
    }
    films(film_model);
    volumes(ct_model);
    bundles(arguments[1]);
    CHECK(!lungsdk_model_info(nullptr) && !lungsdk_result_verdict(nullptr) && !lungsdk_result_json(nullptr));
    lungsdk_result_free(nullptr);
    for (lungsdk_model* model : {film_model, ct_model, static_cast<lungsdk_model*>(nullptr)}) lungsdk_close(model);
}
