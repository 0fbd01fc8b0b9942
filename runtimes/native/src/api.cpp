// The C boundary: check each pointer and size, and let no exception past.
#include <cstdio>
#include <cstring>

#include "built.h"
#include "model.h"
#include "result.h"

using namespace lungsdk;

namespace {

constexpr int32_t kMaxThreads = 1024;

thread_local char last_error[1024];

lungsdk_status failed(lungsdk_status status, const char* message) {
    std::snprintf(last_error, sizeof last_error, "%s", message);
    return status;
}

// Sets `*out` to what `make` returns, or else to NULL.
template <typename Made, typename Make>
lungsdk_status guarded(Made** out, Make make) noexcept {
    try {
        require(out, "The pointer to set is NULL.");
        *out = nullptr;
        *out = make();
        return LUNGSDK_OK;
    } catch (const Fault& fault) {
        return failed(fault.status, fault.what());
    } catch (const std::bad_alloc&) {
        return failed(LUNGSDK_OUT_OF_MEMORY, "There is too little memory.");
    } catch (const Json::exception&) {
        return failed(LUNGSDK_BAD_BUNDLE, "The bundle is damaged: manifest.json is not a bundle's manifest.");
    } catch (const std::exception& error) {
        return failed(LUNGSDK_ENGINE_FAILED, error.what());
    } catch (...) {
        return failed(LUNGSDK_ENGINE_FAILED, "The engine failed.");
    }
}

// Later versions will add fields at the end, and tell the older structs by their size.
template <typename Struct>
const Struct& sized(const Struct* given) {
    require(given, "A struct is NULL.");
    require(given->size == sizeof(Struct), "A struct's size is not set, or is from a newer lungsdk.h.");
    return *given;
}

// A caller that was built with the header of 0.4 has no field after `window_function`.
lungsdk_film sized_film(const lungsdk_film* given) {
    constexpr size_t kFirstSize = offsetof(lungsdk_film, column_spacing_mm);
    if (!given || given->size != kFirstSize) return sized(given);
    lungsdk_film film{};
    std::memcpy(&film, given, kFirstSize);
    return film;
}

const lungsdk_model& open(const lungsdk_model* model) {
    require(model, "The model is NULL.");
    return *model;
}

}  // namespace

const char* lungsdk_version(void) { return kVersion; }

const char* lungsdk_last_error(void) { return last_error; }

lungsdk_status lungsdk_open(const char* bundle, const lungsdk_options* given, lungsdk_model** model) {
    return guarded(model, [&] {
        require(bundle, "The bundle's name is NULL.");
        const lungsdk_options options = given ? sized(given) : lungsdk_options{};
        require(!options.threshold || (*options.threshold >= 0 && *options.threshold <= 1), "The threshold must lie between 0 and 1.");
        require(options.threads >= 0 && options.threads <= kMaxThreads, "threads must lie between 0 and 1024.");
        return new lungsdk_model(bundle, options);
    });
}

const lungsdk_info* lungsdk_model_info(const lungsdk_model* model) { return model ? &model->info() : nullptr; }

void lungsdk_close(lungsdk_model* model) { delete model; }

lungsdk_status lungsdk_assess_film(const lungsdk_model* model, const lungsdk_film* film, lungsdk_result** result) {
    return guarded(result, [&] { return new lungsdk_result(open(model).assess_film(sized_film(film))); });
}

lungsdk_status lungsdk_assess_nodule(const lungsdk_model* model, const lungsdk_volume* volume, const double at_mm[3],
                                     lungsdk_result** result) {
    return guarded(result, [&] {
        require(at_mm, "The point is NULL.");
        return new lungsdk_result(open(model).assess_nodule(sized(volume), {at_mm[0], at_mm[1], at_mm[2]}));
    });
}

lungsdk_status lungsdk_assess_features(const lungsdk_model* model, const float* values, size_t count, lungsdk_result** result) {
    return guarded(result, [&] {
        require(values, "The values are NULL.");
        return new lungsdk_result(open(model).assess_features(values, count));
    });
}

const lungsdk_verdict* lungsdk_result_verdict(const lungsdk_result* result) { return result ? &result->verdict : nullptr; }

size_t lungsdk_result_mark_count(const lungsdk_result* result) { return result ? result->marks.size() : 0; }

const lungsdk_mark* lungsdk_result_mark(const lungsdk_result* result, size_t index) {
    return index < lungsdk_result_mark_count(result) ? &result->marks[index] : nullptr;
}

const lungsdk_nodule* lungsdk_result_nodule(const lungsdk_result* result) {
    return result && result->nodule ? &*result->nodule : nullptr;
}

const char* lungsdk_result_json(const lungsdk_result* result) { return result ? result->json.c_str() : nullptr; }

void lungsdk_result_free(lungsdk_result* result) { delete result; }
