// The host's buffers: their types, and whether they are as large as they are said to be.
#pragma once

#include <cstring>
#include <initializer_list>

#include "errors.h"

namespace lungsdk {

// Calls `action` with a value of the C++ type that `type` stands for.
template <typename Action>
auto with_type(int32_t type, Action action) {
    switch (type) {
        case LUNGSDK_UINT8: return action(uint8_t{});
        case LUNGSDK_INT8: return action(int8_t{});
        case LUNGSDK_UINT16: return action(uint16_t{});
        case LUNGSDK_INT16: return action(int16_t{});
        case LUNGSDK_FLOAT32: return action(float{});
        default: throw Fault(LUNGSDK_BAD_ARGUMENT, "type must be one of LUNGSDK_UINT8 to LUNGSDK_FLOAT32.");
    }
}

// Copied, not cast, since a buffer within a file need not be aligned.
template <typename Value>
float value_at(const char* row, size_t column) {
    Value value;
    std::memcpy(&value, row + column * sizeof value, sizeof value);
    return value;
}

struct Axis {
    size_t count, stride_bytes;
};

// `outer` runs from rows outwards.
void check_buffer(const void* data, size_t length_bytes, int32_t type, size_t columns, std::initializer_list<Axis> outer);
void check_pixels(size_t rows, size_t columns);

}  // namespace lungsdk
