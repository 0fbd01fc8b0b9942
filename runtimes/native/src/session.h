// Tensors in, tensors out: one small interface over every inference engine.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace lungsdk {

using Tensors = std::map<std::string, std::vector<float>>;

// A graph that is ready to run one case, from any number of threads.
struct Session {
    virtual ~Session() = default;
    virtual Tensors run(const Tensors& inputs) const = 0;
};

struct SessionSettings {
    std::string provider;  // ONNX Runtime's, where it is not the CPU's
    std::string precision;
    int threads = 0;
    std::filesystem::path cache;  // empty, or a folder that exists
};

// `files` is an ONNX file, or OpenVINO's XML and weights.
std::unique_ptr<Session> open_openvino(const std::vector<std::string>& files, const SessionSettings& settings);
std::unique_ptr<Session> open_onnxruntime(const std::vector<std::string>& files, const SessionSettings& settings);
bool onnxruntime_has(const std::string& provider);

constexpr const char* kCuda = "CUDAExecutionProvider";
constexpr const char* kTensorrt = "TensorrtExecutionProvider";

}  // namespace lungsdk
