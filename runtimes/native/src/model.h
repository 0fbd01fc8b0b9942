// An open model, and its three tasks. Each gives the object that Python's `Result.to_dict` does.
#pragma once

#include <optional>

#include "marks.h"
#include "volume.h"

struct lungsdk_model {
    lungsdk_model(const char* name, const lungsdk_options& options);
    lungsdk::Json assess_film(const lungsdk_film& film) const;
    lungsdk::Json assess_nodule(const lungsdk_volume& volume, const lungsdk::Point& click) const;
    lungsdk::Json assess_features(const float* values, size_t count) const;
    const lungsdk_info& info() const { return info_; }

private:
    lungsdk::Json on_located_chest(const lungsdk_film& film) const;
    lungsdk::Json on_whole_film(const lungsdk_film& film) const;
    std::vector<lungsdk::Detection> detect(lungsdk::Image image) const;
    lungsdk::Json result(const lungsdk::Json& fields) const;
    lungsdk::Json scored(double score) const;

    lungsdk::Bundle bundle_;
    lungsdk::Engine engine_;
    std::optional<lungsdk::Locator> locator_;
    std::vector<const char*> labels_, features_;
    lungsdk_info info_{};
};
