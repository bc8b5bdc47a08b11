// The folded product for CPUs. Each work-item takes panels of columns from a counter, and folds,
// multiplies and unfolds them within its own scratch memory, which stays in its cache. The scratch
// holds the panel's single vectors, then one group's transforms.
// A group is (first image << 8 | images, start, length, end of its tiles), and a tile is
// (offset, depth << 16 | stride << 8 | height, input, output).
typedef VECTOR_OF(REAL, LANES) lanes;
#define LINE (64 / sizeof(real))

// OpenCL's own prefetch does nothing on PoCL.
#if defined(__x86_64__) || defined(__aarch64__)
#define PREFETCH(address) __builtin_prefetch((const char *)(ulong)(address), 0, 2)
#else
#define PREFETCH(address)
#endif

// c[column][row] += sum over k of a[k][row] b[column][k], with the sums held in registers.
INLINE void multiply(const uint height, ulong depth, global const lanes *a, ulong a_stride,
                     global const real *b, global real *c, ulong stride)
{
    lanes sums[WIDTH][3];
#pragma unroll
    for (uint j = 0; j < WIDTH; j++)
#pragma unroll
        for (uint i = 0; i < 3; i++)
            if (i < height) sums[j][i] = ((global lanes *)(c + j * stride))[i];
#pragma unroll 2
    for (ulong k = 0; k < depth; k++, a += a_stride)
#pragma unroll
        for (ulong j = 0; j < WIDTH; j++)
#pragma unroll
            for (uint i = 0; i < 3; i++)
                if (i < height) sums[j][i] += a[i] * b[j * stride + k];
#pragma unroll
    for (uint j = 0; j < WIDTH; j++)
#pragma unroll
        for (uint i = 0; i < 3; i++)
            if (i < height) ((global lanes *)(c + j * stride))[i] = sums[j][i];
}

#if PAIRED
// The same for singles where a register holds sixteen. Each row takes two lanes, for the even k and for the odd.
INLINE void multiply_pairs(const uint height, ulong depth, global const lanes *a, ulong a_stride,
                           global const real *b, global real *c, ulong stride)
{
    float16 sums[WIDTH][3];
#pragma unroll
    for (uint j = 0; j < WIDTH; j++)
#pragma unroll
        for (uint i = 0; i < 3; i++) sums[j][i] = 0;
    for (ulong k = 0; k < depth / 2; k++, a += 2 * a_stride)
#pragma unroll
        for (ulong j = 0; j < WIDTH; j++) {
            float16 factors = as_float16((ulong8)as_ulong(vload2(k, b + j * stride)));
#pragma unroll
            for (uint i = 0; i < 3; i++)
                if (i < height) sums[j][i] += ((float16)(a[i], a[a_stride + i])).s08192a3b4c5d6e7f * factors;
        }
    // With .even and .odd, LLVM would keep the sums in the first sixteen registers, and spill the rest.
#pragma unroll
    for (ulong j = 0; j < WIDTH; j++)
#pragma unroll
        for (uint i = 0; i < 3; i++) {
            float16 both = sums[j][i] + as_float16(as_ulong8(sums[j][i]) >> 32);
            if (i < height) ((global lanes *)(c + j * stride))[i] += as_float8(convert_uint8(as_ulong8(both)));
        }
    if (depth % 2) multiply(height, 1, a, a_stride, b + depth - 1, c, stride);
}
#define MULTIPLY multiply_pairs
#else
#define MULTIPLY multiply
#endif

// One tile on a panel, while the next is fetched.
INLINE void multiply_tile(global const real *table, uint4 tile, uint4 next, uint columns,
                          global const real *inputs, global real *outputs, uint stride)
{
    uint depth = tile.y >> 16, vectors = ((tile.y & 255) + LANES - 1) / LANES, a_stride = (tile.y >> 8 & 255) / LANES;
    uint passes = (columns + WIDTH - 1) / WIDTH * ((vectors + 2) / 3);
    uint lines = ((next.y >> 16) * (next.y >> 8 & 255) / LINE + passes - 1) / passes;
    global const real *ahead = table + next.x;
    for (uint column = 0; column < columns; column += WIDTH)
        for (uint done = 0, height; done < vectors; done += height) {
            for (uint line = 0; line < lines; line++, ahead += LINE) PREFETCH(ahead);
            global const lanes *a = (global const lanes *)(table + tile.x) + done;
            global const real *b = inputs + column * stride + tile.z;
            global real *c = outputs + column * stride + tile.w + done * LANES;
            height = vectors - done == 4 ? 2 : min(vectors - done, 3u);
            if (height == 3) MULTIPLY(3, depth, a, a_stride, b, c, stride);
            else if (height == 2) MULTIPLY(2, depth, a, a_stride, b, c, stride);
            else MULTIPLY(1, depth, a, a_stride, b, c, stride);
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

// The spans are too short for the processor to see them coming, so they are fetched this many columns ahead.
#define AHEAD 1

#define TRANSFORM_COLUMNS(pool, gathers)                                                          \
    for (uint column = 0; column < columns; column++) {                                           \
        global lanes *vectors[8], *lines = (global lanes *)(folded + column * stride);            \
        for (uint s = 0; s < images; s++) {                                                       \
            uint index = stencil[column * reach + s];                                             \
            vectors[s] = index == NONE ? 0 : (global lanes *)(VECTOR(pool, index) + group.y);     \
            index = column + AHEAD < columns ? stencil[(column + AHEAD) * reach + s] : NONE;      \
            for (uint i = 0; index != NONE && i < group.z; i += LINE)                             \
                PREFETCH(VECTOR(pool, index) + group.y + i);                                      \
        }                                                                                         \
        if (images == 8) transform(8, gathers, group.z / LANES, vectors, lines, accumulate);      \
        else if (images == 4) transform(4, gathers, group.z / LANES, vectors, lines, accumulate); \
        else if (images == 2) transform(2, gathers, group.z / LANES, vectors, lines, accumulate); \
        else transform(1, gathers, group.z / LANES, vectors, lines, accumulate);                  \
    }

kernel void product(uint panels, POOL(from), POOL(to), global const real *table, global real *scratch,
                    global uint *counters, global const uint *bounds, global const uint4 *groups, global const uint4 *tiles,
                    global const uint *singles, global const uint *stencils, global const real *scales,
                    uint group_count, uint reach, uint width, uint stride, uint gathers, uint accumulate)
{
    uint single = gathers ? to_stride : from_stride;
    global real *panel = scratch + get_global_id(0) * 2 * width * stride, *folded = panel + width * stride;
    for (uint next; (next = atomic_inc(counters)) < panels;) {
        uint first = bounds[next], columns = bounds[next + 1] - first;
        for (uint column = 0; column < columns; column++) {
            global lanes *copy = (global lanes *)(panel + column * stride);
            global const lanes *source = gathers ? 0 : (global lanes *)VECTOR(from, singles[first + column]);
            for (uint i = 0; i < single / LANES; i++) copy[i] = gathers ? (lanes)0 : source[i];
            for (uint i = 0; !gathers && i < single / LANES; i++) copy[i] *= scales[first + column];
        }
        for (uint g = 0, first_tile = 0; g < group_count; first_tile = groups[g++].w) {
            uint4 group = groups[g];
            uint images = group.x & 255, unused = NONE;
            global const uint *stencil = stencils + first * reach + (group.x >> 8);
            for (uint column = 0; column < columns; column++)
                for (uint s = 0; s < images; s++) unused &= stencil[column * reach + s];
            if (unused == NONE) continue;
            if (gathers) TRANSFORM_COLUMNS(from, true)
            for (uint column = 0; !gathers && column < columns; column++)
                for (uint i = 0; i < images * group.z / LANES; i++) ((global lanes *)(folded + column * stride))[i] = 0;
            for (uint t = first_tile; t < group.w; t++)
                multiply_tile(table, tiles[t], tiles[t + 1], columns, gathers ? folded : panel, gathers ? panel : folded, stride);
            if (!gathers) TRANSFORM_COLUMNS(to, false)
        }
        for (uint column = 0; gathers && column < columns; column++) {
            global lanes *target = (global lanes *)VECTOR(to, singles[first + column]);
            for (uint i = 0; i < single / LANES; i++) {
                lanes value = scales[first + column] * ((global lanes *)(panel + column * stride))[i];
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
