// A result as JSON text, and as the header's structs.
#pragma once

#include <optional>
#include <vector>

#include "bundle.h"

struct lungsdk_result {
    explicit lungsdk_result(lungsdk::Json result);
    lungsdk_result(const lungsdk_result&) = delete;  // the structs point into it

    const lungsdk::Json whole;
    const std::string json;
    std::vector<double> classes;
    std::vector<const char*> corrections;
    lungsdk_verdict verdict{};
    std::vector<lungsdk_mark> marks;
    std::optional<lungsdk_nodule> nodule;
};
