#include "volume.h"

#include <algorithm>

#include "pixels.h"

namespace lungsdk {
namespace {

constexpr size_t kMaxSlices = 4096, kMaxVoxels = size_t{1} << 30;
constexpr double kMaxSliceDrift = 0.75;  // sine of the steepest gantry tilt

Point point_of(const double (&values)[3]) { return {values[0], values[1], values[2]}; }

// The two voxels on either side of a fractional index, and the share of the second.
struct Between {
    Between(double index, size_t count) {
        const double held = std::clamp(index, 0.0, count - 1.0);
        near = static_cast<size_t>(held), far = std::min(near + 1, count - 1), share = static_cast<float>(held - near);
    }
    template <typename ValueAt>
    float mix(ValueAt value_at) const {
        const float first = value_at(near);
        return first + (value_at(far) - first) * share;
    }
    size_t near, far;
    float share;
};

float finite(float hu) {
    if (!std::isfinite(hu)) throw Refusal{"corrupt_file", "The volume holds values that are not finite"};
    return hu;
}

}  // namespace

Volume::Volume(const lungsdk_volume& given)
    : given_(given),
      origin_(point_of(given.origin_mm)),
      column_step_(point_of(given.column_step_mm)),
      row_step_(point_of(given.row_step_mm)),
      slice_step_(point_of(given.slice_step_mm)) {
    check_buffer(given.voxels, given.length_bytes, given.type, given.columns,
                 {{given.rows, given.row_stride_bytes}, {given.slices, given.slice_stride_bytes}});
    for (const double value : {given.rescale_slope, given.rescale_intercept, given.thickness_mm}) {
        require(std::abs(value) < 1e30, "The rescale and thickness must be finite.");
    }
    check_pixels(given.rows, given.columns);
    if (given.slices > kMaxSlices || given.rows * given.columns > kMaxVoxels / given.slices) {
        throw Refusal{"too_large", "The volume is over the limit of 4096 slices or 1,073,741,824 voxels"};
    }
    if (given.slices < 2) throw Refusal{"no_series", "There is only one slice"};
    if (!given_.rescale_slope) given_.rescale_slope = 1;
    const Point normal = column_step_.cross(row_step_);
    const double depth = normal.dot(slice_step_), upright = std::sqrt(1 - kMaxSliceDrift * kMaxSliceDrift);
    if (!(origin_.length() < 1e9 && std::abs(depth) > 1e-12 && std::abs(depth) > normal.length() * slice_step_.length() * upright)) {
        throw Refusal{"bad_geometry", "The slices' positions and directions do not make a volume"};
    }
    to_column_ = row_step_.cross(normal) * (1 / normal.dot(normal));
    to_row_ = normal.cross(column_step_) * (1 / normal.dot(normal));
    to_slice_ = normal * (1 / depth);
}

Point Volume::indices(const Point& point) const {
    const double slice = std::clamp(to_slice_.dot(point - origin_), 0.0, given_.slices - 1.0);
    const Point within = point - origin_ - slice_step_ * slice;
    return {to_column_.dot(within), to_row_.dot(within), slice};
}

bool Volume::contains(const Point& point) const {
    const auto inside = [](double index, size_t count) { return index >= -0.5 && index <= count - 0.5; };
    const Point index = indices(point);
    return inside(to_slice_.dot(point - origin_), given_.slices) && inside(index.x, given_.columns) && inside(index.y, given_.rows);
}

double Volume::coarseness() const {
    return std::max({given_.thickness_mm, 1 / to_slice_.length(), column_step_.length(), row_step_.length()});
}

template <typename Value>
float Volume::hu(size_t column, size_t row, size_t slice) const {
    const char* line = static_cast<const char*>(given_.voxels) + slice * given_.slice_stride_bytes + row * given_.row_stride_bytes;
    return value_at<Value>(line, column) * float(given_.rescale_slope) + float(given_.rescale_intercept);
}

std::vector<float> Volume::sample(const std::vector<Point>& points) const {
    std::vector<float> values(points.size());
    with_type(given_.type, [&](auto type) {
        std::transform(points.begin(), points.end(), values.begin(), [&](const Point& point) {
            const Point index = indices(point);
            const Between x(index.x, given_.columns), y(index.y, given_.rows), z(index.z, given_.slices);
            return finite(z.mix([&](size_t slice) {
                return y.mix([&](size_t row) {
                    return x.mix([&](size_t column) { return hu<decltype(type)>(column, row, slice); });
                });
            }));
        });
    });
    return values;
}

std::vector<float> Volume::sparse_slice_at(const Point& point) const {
    const size_t slice = static_cast<size_t>(indices(point).z);
    return with_type(given_.type, [&](auto type) {
        std::vector<float> values;
        for (size_t row = 0; row < given_.rows; row += 4) {
            for (size_t column = 0; column < given_.columns; column += 4) {
                values.push_back(finite(hu<decltype(type)>(column, row, slice)));
            }
        }
        return values;
    });
}

std::array<Point, 2> Volume::extent() const {
    Point low = origin_, high = origin_;
    const Point across = column_step_ * double(given_.columns) + row_step_ * double(given_.rows);
    const Point along = slice_step_ * (given_.slices - 1.0);
    for (const Point& end : {origin_ + across, origin_ + along, origin_ + along + across}) {
        low = {std::min(low.x, end.x), std::min(low.y, end.y), std::min(low.z, end.z)};
        high = {std::max(high.x, end.x), std::max(high.y, end.y), std::max(high.z, end.z)};
    }
    return {low, high};
}

}  // namespace lungsdk
