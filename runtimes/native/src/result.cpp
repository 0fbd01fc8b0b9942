#include "result.h"

#include <cmath>

using lungsdk::Json;

namespace {

const char* text_of(const Json& holder, const char* key) {
    return !holder.contains(key) || holder.at(key).is_null() ? nullptr : holder.at(key).get_ref<const std::string&>().c_str();
}

double number(const Json& value) { return value.is_null() ? NAN : value.get<double>(); }

}  // namespace

lungsdk_result::lungsdk_result(Json result) : whole(std::move(result)), json(whole.dump()) {
    for (const Json& chance : whole.at("classes")) classes.push_back(chance);
    for (const Json& name : whole.at("corrections")) corrections.push_back(name.get_ref<const std::string&>().c_str());
    const Json &reason = whole.at("reason"), &flagged = whole.at("flagged");
    verdict = {sizeof verdict,
               text_of(whole, "status"),
               text_of(reason, "code"),
               text_of(reason, "message"),
               number(whole.at("score")),
               flagged.is_null() ? -1 : flagged.get<bool>(),
               classes.size(),
               classes.data(),
               corrections.size(),
               corrections.data()};
    for (const Json& finding : whole.at("findings")) {
        if (finding.contains("box")) {
            const Json& box = finding.at("box");
            marks.push_back({sizeof(lungsdk_mark), box[0], box[1], box[2], box[3], finding.at("score"),
                             text_of(finding, "side"), text_of(finding, "zone"), number(finding.value("size_mm", Json()))});
            continue;
        }
        const Json& centre = finding.at("centre_mm");
        const auto axis = [&](size_t at) { return centre.is_null() ? NAN : number(centre[at]); };
        nodule = {sizeof(lungsdk_nodule), {axis(0), axis(1), axis(2)}, number(finding.at("diameter_mm")),
                  number(finding.at("volume_mm3")), number(finding.at("mean_hu"))};
    }
}
