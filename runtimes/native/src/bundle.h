// A bundle: a folder of checksummed graphs and the manifest that describes them. See docs/compiling.md.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>

#include "errors.h"

namespace lungsdk {

using Json = nlohmann::ordered_json;

class Bundle {
public:
    // A shipped model by name, or a folder. Every file is checked against the manifest.
    explicit Bundle(const std::string& model);
    // Another model's bundle that lies within this one.
    Bundle nested(const std::string& folder, const std::string& digest) const;
    std::string read(const std::string& name) const;
    Fault damaged(const std::string& cause) const;
    const Json& manifest() const { return manifest_; }

private:
    std::filesystem::path folder_;
    Json manifest_;
};

}  // namespace lungsdk
