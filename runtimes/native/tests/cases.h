// What the tests assess: the X-ray bundle's drawn chest, and a drawn ball in a lung.
#pragma once

#include <lungsdk.h>

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#define CHECK(holds) check(holds, #holds, __LINE__)

inline void check(bool holds, const char* what, int line) {
    if (holds) return;
    std::cerr << "line " << line << ": " << what << " (last error: " << lungsdk_last_error() << ")\n";
    std::_Exit(1);
}

inline lungsdk_model* opened(const char* name, const char* runtime) {
    lungsdk_options options{};
    options.size = sizeof options;
    options.runtime = runtime;
    lungsdk_model* model = nullptr;
    CHECK(lungsdk_open(name, &options, &model) == LUNGSDK_OK);
    return model;
}

struct Chest {
    static constexpr size_t kSide = 288;
    std::vector<float> pixels = std::vector<float>(kSide * kSide);
    lungsdk_film film{};

    Chest() {
        film.size = sizeof film;
        film.pixels = pixels.data();
        film.type = LUNGSDK_FLOAT32;
        film.width = film.height = kSide;
        film.row_stride_bytes = 4 * kSide;
        film.length_bytes = 4 * pixels.size();
        std::ifstream file(MODELS "/cxr-nodule/known-film.bin", std::ios::binary);
        CHECK(file.read(reinterpret_cast<char*>(pixels.data()), film.length_bytes).good());
    }
};

struct Ball {
    static constexpr size_t kSide = 48;
    static constexpr double kDiameter = 12, kCentre[3] = {24, 24, 24};
    std::vector<int16_t> voxels;
    lungsdk_volume volume{};

    Ball() {
        for (size_t at = 0; at < kSide * kSide * kSide; ++at) {
            const double radius = std::hypot(at % kSide - 24.0, at / kSide % kSide - 24.0, at / kSide / kSide - 24.0);
            voxels.push_back(radius < kDiameter / 2 ? 20 : -850);
        }
        volume.size = sizeof volume;
        volume.voxels = voxels.data();
        volume.type = LUNGSDK_INT16;
        volume.columns = volume.rows = volume.slices = kSide;
        volume.row_stride_bytes = 2 * kSide;
        volume.slice_stride_bytes = 2 * kSide * kSide;
        volume.length_bytes = 2 * voxels.size();
        volume.column_step_mm[0] = volume.row_step_mm[1] = volume.slice_step_mm[2] = 1;
    }
};
