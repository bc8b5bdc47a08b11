// Sums over the series of boxes, in double precision whatever the pools hold. A box is `lanes` vectors in one buffer.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define ITEM(name) const uint name = get_global_id(0); if (name >= count) return;
#define BOX(p, slot) VECTOR(p, (slot) * lanes)

typedef struct {
    double weight;
    uint place, ends_row;
} gauge_term;

// The bits of magnitudes are in their order, and those of a NaN are above all.
kernel void find_units(uint count, POOL(series), uint lanes, uint first, global double *readings, uint width)
{
    ITEM(box)
    global const real *numbers = BOX(series, first + box);
    ulong largest = as_ulong(DBL_MIN);
    for (uint at = 0; at < lanes * series_stride; at++) largest = max(largest, as_ulong(fabs((double)numbers[at])));
    readings[box * width] = as_double(largest);
}

// A work-group's items read the same gauge.
kernel void gauge(uint count, POOL(series), uint lanes, uint first, global double *readings, uint width,
                  global const gauge_term *terms, global const uint *ends)
{
    ITEM(box)
    const uint own = get_group_id(1);
    global const real *numbers = BOX(series, first + box);
    const double scale = 1 / readings[box * width];
    double squares = 0, row = 0;
    for (uint at = own ? ends[own - 1] : 0; at < ends[own]; at++) {
        row += terms[at].weight * (scale * numbers[terms[at].place]);
        if (terms[at].ends_row) squares += row * row, row = 0;
    }
    readings[box * width + 1 + own] = squares + row;
}

kernel void inner_products(uint count, POOL(left), POOL(right), uint lanes, double left_factor, double right_factor,
                           global double *sums)
{
    ITEM(box)
    global const real *a = BOX(left, box), *b = BOX(right, box);
    double sum = 0;
    for (uint at = 0; at < lanes * left_stride; at++) sum += (left_factor * a[at]) * (right_factor * b[at]);
    sums[box] = sum;
}

// A polynomial's value and slope on the unit interval, and those of the one before it.
#define FIRST_POLYNOMIAL ((double4)(1, 0, 0, 0))
INLINE double4 next_polynomial(const double4 p, const double t, const double2 factors)
{
    return (double4)(factors.x * t * p.x - factors.y * p.z, factors.x * (t * p.y + 2 * p.x) - factors.y * p.w, p.x, p.y);
}

// A work-item takes one of u's numbers at one point. Each number has its `places`, by the powers of z, y and x.
kernel void interpolate(uint count, POOL(series), uint lanes, global const uint *slots, global const double *points,
                        global const double2 *recurrence, uint order, uint depth, global const uint *places, uint modes,
                        double factor, global double *results, uint width)
{
    ITEM(point)
    global const real *numbers = BOX(series, slots[point]);
    const double3 t = 2 * vload3(point, points) - 1;
    places += get_group_id(1) * modes;
    double4 volume = 0, z = FIRST_POLYNOMIAL;
    for (uint k = 0; k < depth; z = next_polynomial(z, t.z, recurrence[k++])) {
        double4 y = FIRST_POLYNOMIAL;
        double3 plane = 0;
        for (uint j = 0; j + k < order; y = next_polynomial(y, t.y, recurrence[j++])) {
            double4 x = FIRST_POLYNOMIAL;
            double2 line = 0;
            for (uint i = 0; i + j + k < order; x = next_polynomial(x, t.x, recurrence[i++])) line += x.xy * (double)numbers[*places++];
            plane += (double3)(line * y.x, line.x * y.y);
        }
        volume += (double4)(plane * z.x, plane.x * z.y);
    }
    const double sums[4] = {volume.x, volume.y, volume.z, volume.w};
    for (uint at = 0; at < width; at++) results[(point * get_num_groups(1) + get_group_id(1)) * width + at] = factor * sums[at];
}
