#include "pixels.h"

namespace lungsdk {

constexpr size_t kMaxPixels = 64'000'000;

void check_buffer(const void* data, size_t length_bytes, int32_t type, size_t columns, std::initializer_list<Axis> outer) {
    constexpr const char* kTooShort = "length_bytes is less than the sizes and strides need.";
    const size_t width = with_type(type, [](auto value) { return sizeof value; });
    require(data, "The pixels are NULL.");
    require(columns, "A size is 0.");
    require(columns <= length_bytes / width, kTooShort);
    size_t extent = columns * width;
    for (const Axis& axis : outer) {
        require(axis.count, "A size is 0.");
        require(axis.stride_bytes >= extent, "A stride is less than the row or slice that it must step over.");
        require(axis.count - 1 <= (length_bytes - extent) / axis.stride_bytes, kTooShort);
        extent += (axis.count - 1) * axis.stride_bytes;
    }
}

void check_pixels(size_t rows, size_t columns) {
    if (rows > kMaxPixels / columns) {
        throw Refusal{"too_large", "The image claims " + std::to_string(columns) + " x " + std::to_string(rows) +
                                       " pixels, and the limit is 64,000,000"};
    }
}

}  // namespace lungsdk
