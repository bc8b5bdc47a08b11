// The folded product for CPUs. Each work-item takes panels of columns from a counter, and folds,
// multiplies and unfolds them within its own scratch memory, which stays in its cache.
// A group is (first image, images, start, length), a member (first tile, end, start in the single
// vector, unused) and a tile (row, height, depth, offset).
#define JOIN(a, b) a##b
#define VECTOR_OF(lanes) JOIN(double, lanes)
typedef VECTOR_OF(LANES) lanes;
#define WIDTH (LANES == 8 ? 8 : 4)

// c[column][row] += sum over k of a[k][row] b[column][k], with the sums held in registers.
INLINE void multiply(const uint height, uint depth, uint columns, global const lanes *a,
                     global const double *b, uint b_stride, global double *c, uint c_stride)
{
    for (uint column = 0; column < columns; column += WIDTH, b += WIDTH * b_stride, c += WIDTH * c_stride) {
        lanes sums[WIDTH][3];
#pragma unroll
        for (uint j = 0; j < WIDTH; j++) sums[j][0] = sums[j][1] = sums[j][2] = 0;
#pragma unroll 2
        for (ulong k = 0; k < depth; k++)
#pragma unroll
            for (ulong j = 0; j < WIDTH; j++)
#pragma unroll
                for (uint i = 0; i < 3; i++)
                    if (i < height) sums[j][i] += a[k * height + i] * b[j * b_stride + k];
#pragma unroll
        for (uint j = 0; j < WIDTH; j++)
#pragma unroll
            for (uint i = 0; i < 3; i++)
                if (i < height) ((global lanes *)(c + j * c_stride))[i] += sums[j][i];
    }
}

// The transform between the images' vectors, null where there is none, and a column's folded lines.
INLINE void transform(const uint images, const bool gathers, uint length, global lanes *vectors[8],
                      global lanes *lines, uint accumulate)
{
    for (uint i = 0; i < length; i++) {
        lanes values[8];
#pragma unroll
        for (uint s = 0; s < 8; s++) {
            values[s] = 0;
            if (s < images && !gathers) values[s] = lines[s * length + i];
            if (s < images && gathers && vectors[s]) values[s] = vectors[s][i];
        }
        HADAMARD(lanes, values, images)
#pragma unroll
        for (uint s = 0; s < 8; s++) {
            if (s < images && gathers) lines[s * length + i] = values[s];
            if (s < images && !gathers && vectors[s]) vectors[s][i] = accumulate ? vectors[s][i] + values[s] : values[s];
        }
    }
}

#define TRANSFORM_COLUMNS(pool, gathers)                                                          \
    for (uint column = 0; column < columns; column++) {                                           \
        global lanes *vectors[8], *lines = (global lanes *)(folded + column * wide);              \
        for (uint s = 0; s < group.y; s++) {                                                      \
            uint index = stencils[(first + column) * reach + group.x + s];                        \
            vectors[s] = index == NONE ? 0 : (global lanes *)(VECTOR(pool, index) + group.z);     \
        }                                                                                         \
        if (group.y == 8) transform(8, gathers, group.w / LANES, vectors, lines, accumulate);     \
        else if (group.y == 4) transform(4, gathers, group.w / LANES, vectors, lines, accumulate); \
        else if (group.y == 2) transform(2, gathers, group.w / LANES, vectors, lines, accumulate); \
        else transform(1, gathers, group.w / LANES, vectors, lines, accumulate);                  \
    }

kernel void product(uint count, POOL(from), POOL(to), global const double *table, global double *scratch,
                    global uint *counters, global const uint4 *groups, global const uint4 *members,
                    global const uint4 *tiles, global const uint *singles, global const uint *stencils,
                    global const double *scales, uint group_count, uint reach, uint width,
                    uint scratch_size, uint gathers, uint accumulate)
{
    uint stride = gathers ? to_stride : from_stride;
    global double *single = scratch + get_global_id(0) * scratch_size, *folded = single + width * stride;
    for (uint first; (first = width * atomic_inc(counters)) < count;) {
        uint columns = min(width, count - first);
        for (uint column = 0; column < columns; column++) {
            global lanes *copy = (global lanes *)(single + column * stride);
            global const lanes *source = gathers ? 0 : (global lanes *)VECTOR(from, singles[first + column]);
            for (uint i = 0; i < stride / LANES; i++) copy[i] = gathers ? (lanes)0 : scales[first + column] * source[i];
        }
        global const uint4 *member = members;
        for (uint g = 0; g < group_count; member += groups[g++].y) {
            uint4 group = groups[g];
            uint wide = group.y * group.w, unused = NONE;
            for (uint column = 0; column < columns; column++)
                for (uint s = 0; s < group.y; s++) unused &= stencils[(first + column) * reach + group.x + s];
            if (unused == NONE) continue;
            if (gathers) TRANSFORM_COLUMNS(from, true)
            else for (uint i = 0; i < columns * wide / LANES; i++) ((global lanes *)folded)[i] = 0;
            for (uint s = 0; s < group.y; s++) {
                global double *line = folded + s * group.w, *part = single + member[s].z;
                global double *b = gathers ? line : part, *c = gathers ? part : line;
                uint b_stride = gathers ? wide : stride, c_stride = gathers ? stride : wide;
                for (uint t = member[s].x; t < member[s].y; t++) {
                    uint4 tile = tiles[t];
                    global const lanes *a = (global const lanes *)(table + tile.w);
                    if (tile.y == 3 * LANES) multiply(3, tile.z, columns, a, b, b_stride, c + tile.x, c_stride);
                    else if (tile.y == 2 * LANES) multiply(2, tile.z, columns, a, b, b_stride, c + tile.x, c_stride);
                    else multiply(1, tile.z, columns, a, b, b_stride, c + tile.x, c_stride);
                }
            }
            if (!gathers) TRANSFORM_COLUMNS(to, false)
        }
        for (uint column = 0; gathers && column < columns; column++) {
            global lanes *target = (global lanes *)VECTOR(to, singles[first + column]);
            for (uint i = 0; i < stride / LANES; i++) {
                lanes value = scales[first + column] * ((global lanes *)(single + column * stride))[i];
                target[i] = accumulate ? target[i] + value : value;
            }
        }
    }
    // The last work-item to finish resets the counters for the next launch.
    if (atomic_inc(counters + 1) == get_global_size(0) - 1) {
        atomic_xchg(counters, 0);
        atomic_xchg(counters + 1, 0);
    }
}
