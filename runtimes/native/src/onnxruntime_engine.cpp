// ONNX Runtime on the CPU, or through its CUDA or TensorRT provider.
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdlib>

#include "session.h"

namespace lungsdk {
namespace {

// ONNX Runtime reads this as it starts. It is set as we load, before the host's threads can be reading variables.
#ifdef _WIN32
[[maybe_unused]] const int kOptedOut = _putenv_s("ORT_DISABLE_TELEMETRY", "1");
#else
[[maybe_unused]] const int kOptedOut = setenv("ORT_DISABLE_TELEMETRY", "1", 1);
#endif

void ORT_API_CALL discard(void*, OrtLoggingLevel, const char*, const char*, const char*, const char*) {}

void add_gpu(Ort::SessionOptions& options, const SessionSettings& settings) {
    const OrtApi& api = Ort::GetApi();
    if (settings.provider == kTensorrt) {
        OrtTensorRTProviderOptionsV2* made = nullptr;
        Ort::ThrowOnError(api.CreateTensorRTProviderOptions(&made));
        const std::shared_ptr<OrtTensorRTProviderOptionsV2> held(made, api.ReleaseTensorRTProviderOptions);
        const std::string cache = settings.cache.u8string();
        const char* keys[] = {"trt_int8_enable", "trt_fp16_enable", "trt_engine_cache_enable", "trt_engine_cache_path"};
        const char* values[] = {settings.precision == "int8" ? "1" : "0", settings.precision == "fp16" ? "1" : "0", "1",
                                cache.c_str()};
        Ort::ThrowOnError(api.UpdateTensorRTProviderOptions(made, keys, values, cache.empty() ? 2 : 4));
        options.AppendExecutionProvider_TensorRT_V2(*made);
    }
    OrtCUDAProviderOptionsV2* made = nullptr;
    Ort::ThrowOnError(api.CreateCUDAProviderOptions(&made));
    const std::shared_ptr<OrtCUDAProviderOptionsV2> held(made, api.ReleaseCUDAProviderOptions);
    const char *key = "use_tf32", *value = "0";
    Ort::ThrowOnError(api.UpdateCUDAProviderOptions(made, &key, &value, 1));
    options.AppendExecutionProvider_CUDA_V2(*made);
}

class OnnxRuntime : public Session {
public:
    OnnxRuntime(const std::string& model, const SessionSettings& settings) {
        environment_.DisableTelemetryEvents();  // Windows builds report through the system, whatever the variable says
        Ort::SessionOptions options;
        options.SetIntraOpNumThreads(settings.threads);
        options.AddConfigEntry("session.force_spinning_stop", "1");
        // It would quantise the layers that the compiler kept in float.
        options.AddConfigEntry("optimization.disable_specified_optimizers", "WeightBiasQuantization");
        if (!settings.provider.empty()) add_gpu(options, settings);
        session_ = Ort::Session(environment_, model.data(), model.size(), options);
        const Ort::AllocatorWithDefaultOptions allocator;
        for (size_t at = 0; at < session_.GetInputCount(); ++at) {
            auto shape = session_.GetInputTypeInfo(at).GetTensorTypeAndShapeInfo().GetShape();
            shape.at(0) = 1;
            shapes_[session_.GetInputNameAllocated(at, allocator).get()] = shape;
        }
        for (size_t at = 0; at < session_.GetOutputCount(); ++at) {
            outputs_.emplace_back(session_.GetOutputNameAllocated(at, allocator).get());
        }
    }

    Tensors run(const Tensors& inputs) const override {
        const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
        std::vector<const char*> given, wanted;
        std::vector<Ort::Value> tensors;
        for (const auto& [name, values] : inputs) {
            const auto& shape = shapes_.at(name);
            given.push_back(name.c_str());
            tensors.push_back(Ort::Value::CreateTensor(memory, const_cast<float*>(values.data()), values.size(),
                                                       shape.data(), shape.size()));
        }
        for (const auto& name : outputs_) wanted.push_back(name.c_str());
        tensors = session_.Run(Ort::RunOptions(), given.data(), tensors.data(), given.size(), wanted.data(), wanted.size());
        Tensors outputs;
        for (size_t at = 0; at < wanted.size(); ++at) {
            const auto form = tensors[at].GetTensorTypeAndShapeInfo();
            if (form.GetElementType() != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT) continue;
            const float* values = tensors[at].GetTensorData<float>();
            outputs[wanted[at]].assign(values, values + form.GetElementCount());
        }
        return outputs;
    }

private:
    Ort::Env environment_{ORT_LOGGING_LEVEL_FATAL, "lungsdk", discard, nullptr};
    mutable Ort::Session session_{nullptr};
    std::map<std::string, std::vector<int64_t>> shapes_;
    std::vector<std::string> outputs_;
};

}  // namespace

std::unique_ptr<Session> open_onnxruntime(const std::vector<std::string>& files, const SessionSettings& settings) {
    return std::make_unique<OnnxRuntime>(files.at(0), settings);
}

bool onnxruntime_has(const std::string& provider) {
    const auto providers = Ort::GetAvailableProviders();
    return std::find(providers.begin(), providers.end(), provider) != providers.end();
}

}  // namespace lungsdk
