// A CT volume, as in sdk/lungsdk/volume.py: where it lies in the patient, and HU at any position.
#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "lungsdk.h"

namespace lungsdk {

struct Point {
    double x, y, z;
    Point operator+(const Point& other) const { return {x + other.x, y + other.y, z + other.z}; }
    Point operator-(const Point& other) const { return *this + other * -1; }
    Point operator*(double factor) const { return {x * factor, y * factor, z * factor}; }
    double dot(const Point& other) const { return x * other.x + y * other.y + z * other.z; }
    Point cross(const Point& o) const { return {y * o.z - z * o.y, z * o.x - x * o.z, x * o.y - y * o.x}; }
    double length() const { return std::sqrt(dot(*this)); }
};

class Volume {
public:
    explicit Volume(const lungsdk_volume& given);
    bool contains(const Point& point) const;
    // The widest of the slice thickness, the gap between slices, and a pixel, in mm.
    double coarseness() const;
    // Past an edge, the edge's value goes on.
    std::vector<float> sample(const std::vector<Point>& points) const;
    // Every fourth row and column of the slice at this point.
    std::vector<float> sparse_slice_at(const Point& point) const;
    // The least and the greatest x, y and z.
    std::array<Point, 2> extent() const;
    const Point& slice_step() const { return slice_step_; }

private:
    // Column, row and slice. The slice stops at the first and last.
    Point indices(const Point& point) const;
    template <typename Value>
    float hu(size_t column, size_t row, size_t slice) const;

    lungsdk_volume given_;
    Point origin_, column_step_, row_step_, slice_step_;
    Point to_column_{}, to_row_{}, to_slice_{};
};

}  // namespace lungsdk
