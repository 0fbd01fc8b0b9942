#include "engine.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace lungsdk {
namespace {

#if defined(__x86_64__) || defined(_M_X64)
constexpr bool kIsX86 = true;
#else
constexpr bool kIsX86 = false;
#endif
const char* const kPrecisions[] = {"int8", "fp16", "fp32"};  // fastest first

std::string provider_of(const Choice& choice) {
    return choice.device == "cpu" ? "" : choice.runtime == "tensorrt" ? kTensorrt : kCuda;
}

bool is_built_in([[maybe_unused]] const Choice& choice) {
#ifdef LUNGSDK_OPENVINO
    if (choice.runtime == "openvino") return true;
#endif
#ifdef LUNGSDK_ONNXRUNTIME
    if (choice.runtime != "openvino") return choice.device == "cpu" || onnxruntime_has(provider_of(choice));
#endif
    return false;
}

// The artifact that passed the gate for this choice, the runtime's own format first.
const Json* artifact_for(const Bundle& bundle, const Choice& choice) {
    const Json* found = nullptr;
    for (const Json& artifact : bundle.manifest().at("artifacts")) {
        const Json& quality = artifact.at("quality");
        if (artifact.at("precision") != choice.precision || !quality.contains(choice.runtime)) continue;
        if (quality.at(choice.runtime).at("passed") && (!found || artifact.at("target") == choice.runtime)) found = &artifact;
    }
    return found;
}

std::vector<Choice> fastest_first(const Bundle& bundle) {
    std::vector<Choice> ranked;
    for (const char* precision : kPrecisions) ranked.push_back({"tensorrt", precision, "gpu"});
    ranked.push_back({"onnxruntime", "fp32", "gpu"});  // the CUDA provider has no INT8 convolution
    const auto milliseconds = [&](const Choice& choice) {
        const Json* artifact = artifact_for(bundle, choice);
        return artifact ? artifact->at("quality").at(choice.runtime).at("milliseconds").get<double>() : INFINITY;
    };
    for (const char* precision : kPrecisions) {
        Choice first{"openvino", precision, "cpu"}, second{"onnxruntime", precision, "cpu"};
        // The compiler's timings hold for CPUs of its own family.
        const bool timed = bundle.manifest().at("timed_on_x86") == kIsX86;
        if (timed ? milliseconds(second) < milliseconds(first) : !kIsX86) std::swap(first, second);
        ranked.insert(ranked.end(), {first, second});
    }
    return ranked;
}

// A folder for each artifact, so that no engine can take one model's build for another's.
std::filesystem::path cache_for(const Bundle& bundle, const Choice& choice, const char* folder) {
    if (!folder || !*folder) return {};
    const std::string digest = bundle.manifest().at("digest");
    const auto own = std::filesystem::u8path(folder) / (digest.substr(0, 16) + "-" + choice.runtime + "-" + choice.precision);
    std::error_code error;
    std::filesystem::create_directories(own, error);
    return error ? std::filesystem::path() : own;  // the cache only saves time
}

std::unique_ptr<Session> start(const Bundle& bundle, const Json& artifact, const Choice& choice, const lungsdk_options& options) {
    std::vector<std::string> files;
    for (const Json& name : artifact.at("files")) files.push_back(bundle.read(name));
    const SessionSettings settings{provider_of(choice), choice.precision, options.threads,
                                   cache_for(bundle, choice, options.cache_folder)};
#ifdef LUNGSDK_OPENVINO
    if (choice.runtime == "openvino") return open_openvino(files, settings);
#endif
#ifdef LUNGSDK_ONNXRUNTIME
    return open_onnxruntime(files, settings);
#else
    throw std::logic_error("no such engine");
#endif
}

void check_known_answer(const Bundle& bundle, const Json& known, const Session& session) {
    Tensors inputs;
    for (const Json& port : bundle.manifest().at("inputs")) {
        const std::string bytes = bundle.read(port.at("known"));
        double count = 1;
        for (const Json& side : port.at("shape")) count *= side.get<double>();
        if (bytes.empty() || count * sizeof(float) != bytes.size()) throw bundle.damaged("a known input is of the wrong size");
        auto& values = inputs[port.at("name")];
        values.resize(bytes.size() / sizeof(float));
        std::memcpy(values.data(), bytes.data(), values.size() * sizeof(float));
    }
    const Tensors outputs = session.run(inputs);
    const double tolerance = known.at("tolerance");
    for (const auto& [name, expected] : known.at("outputs").items()) {
        const auto& values = outputs.at(name);
        const auto near = [&](float value, const Json& wanted) { return std::abs(value - wanted.get<double>()) <= tolerance; };
        if (!std::equal(values.begin(), values.end(), expected.begin(), expected.end(), near)) {
            throw std::runtime_error("it gives a wrong known answer on this machine");
        }
    }
}

bool allows(const char* wanted, const std::string& value) {
    return !wanted || wanted == value || std::string(wanted) == "auto";
}

}  // namespace

Engine choose_engine(const Bundle& bundle, const lungsdk_options& options) {
    std::string faults, offered;
    for (const Choice& choice : fastest_first(bundle)) {
        const Json* artifact = artifact_for(bundle, choice);
        if (!artifact || !is_built_in(choice)) continue;
        const std::string name = choice.precision + " on " + choice.runtime;
        offered += (offered.empty() ? "" : "; ") + name;
        if (!allows(options.runtime, choice.runtime) || !allows(options.precision, choice.precision)) continue;
        try {
            auto session = start(bundle, *artifact, choice, options);
            check_known_answer(bundle, artifact->at("known_answer"), *session);
            return {choice, std::move(session)};
        } catch (const Fault&) {
            throw;
        } catch (const std::exception& error) {
            faults += name + " cannot be used: " + std::string(error.what()).substr(0, 200) + ". ";
        }
    }
    throw Fault(LUNGSDK_ENGINE_FAILED,
                faults.empty() ? "That runtime or precision cannot be used. This build and bundle have: " + offered + "." : faults);
}

}  // namespace lungsdk
