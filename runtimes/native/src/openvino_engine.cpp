// OpenVINO on the CPU.
#include <algorithm>
#include <mutex>
#include <openvino/runtime/core.hpp>

#include "session.h"

namespace lungsdk {
namespace {

class OpenVino : public Session {
public:
    OpenVino(const std::vector<std::string>& files, const SessionSettings& settings) {
        ov::Core core;
        ov::Tensor weights;
        if (files.size() > 1) {
            weights = ov::Tensor(ov::element::u8, {files[1].size()});
            std::copy(files[1].begin(), files[1].end(), static_cast<char*>(weights.data()));
        }
        const auto graph = core.read_model(files.at(0), weights);
        std::map<std::string, ov::PartialShape> shapes;
        for (const auto& port : graph->inputs()) (shapes[port.get_any_name()] = port.get_partial_shape())[0] = 1;
        graph->reshape(shapes);
        // Without the precision hint, newer CPUs would run the float layers in bfloat16.
        compiled_ = core.compile_model(graph, "CPU", ov::hint::performance_mode(ov::hint::PerformanceMode::LATENCY),
                                       ov::hint::inference_precision(ov::element::f32),
                                       ov::hint::enable_cpu_pinning(false),  // the calling thread is the host's
                                       ov::inference_num_threads(settings.threads),
                                       ov::cache_dir(settings.cache.u8string()));
        request_ = compiled_.create_infer_request();
    }

    Tensors run(const Tensors& inputs) const override {
        const std::lock_guard<std::mutex> lock(mutex_);
        for (const auto& [name, values] : inputs) {
            ov::Tensor tensor = request_.get_tensor(name);
            if (tensor.get_size() != values.size()) throw std::runtime_error(name + " is of the wrong size");
            std::copy(values.begin(), values.end(), tensor.data<float>());
        }
        request_.infer();
        Tensors outputs;
        for (const auto& port : compiled_.outputs()) {
            const ov::Tensor tensor = request_.get_tensor(port);
            const float* values = tensor.data<float>();
            // A tensor keeps the names of those that were merged into it.
            for (const auto& name : port.get_names()) outputs[name].assign(values, values + tensor.get_size());
        }
        return outputs;
    }

private:
    ov::CompiledModel compiled_;
    mutable ov::InferRequest request_;
    mutable std::mutex mutex_;
};

}  // namespace

std::unique_ptr<Session> open_openvino(const std::vector<std::string>& files, const SessionSettings& settings) {
    return std::make_unique<OpenVino>(files, settings);
}

}  // namespace lungsdk
