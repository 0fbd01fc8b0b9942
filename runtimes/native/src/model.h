// An open model, and its three tasks. Each gives the object that Python's `Result.to_dict` does.
#pragma once

#include "engine.h"
#include "volume.h"

struct lungsdk_model {
    lungsdk_model(const char* name, const lungsdk_options& options);
    lungsdk::Json assess_film(const lungsdk_film& film) const;
    lungsdk::Json assess_nodule(const lungsdk_volume& volume, const lungsdk::Point& click) const;
    lungsdk::Json assess_features(const float* values, size_t count) const;
    const lungsdk_info& info() const { return info_; }

private:
    lungsdk::Json result(const lungsdk::Json& fields) const;
    lungsdk::Json scored(double score) const;

    lungsdk::Bundle bundle_;
    lungsdk::Engine engine_;
    std::vector<const char*> labels_, features_;
    lungsdk_info info_{};
};
