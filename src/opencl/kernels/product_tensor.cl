// The matrix product on NVIDIA's tensor cores, with the Hadamard transform after it. A warp makes a strip of
// 8 · SQUARES columns, and a work-group's warps share their loads through the first cache.
// A task is (first image << 8 | images, output, rows, 0) and has `run_count` runs, each one strip:
// (offset, input, depth, stride). The table is stored in squares, as the scratch is, with its rows for columns.
// No kernel names its work-group's size, since NVIDIA's compiler would then ignore the limit on registers.
//
// In PTX's fragments, lane 4g + t holds A's rows g and g + 8 at depth t, B's column g at depth t,
// and C's columns 2t and 2t + 1 in those rows. Here A is the input and B the table. Depths may be
// named in any order, so the lane takes 2t and 2t + 1, which lie side by side in a square.

#define LANE (get_local_id(0) % 32)

#if !MMA_ROWS
// The same fragments without tensor cores, so that any device can test the rest. A lane keeps its entry's address.
#define UNROLLED(i, count) _Pragma("nounroll") for (uint i = 0; i < (count); i++)
typedef global const pair *fragment;
#define FRAGMENT(address) (address)
#define PREFETCH(address)
#define MULTIPLY(height)                                                                          \
    UNROLLED(j, SQUARES) UNROLLED(i, height) UNROLLED(row, 2) UNROLLED(t, 4)                      \
        sums[i][j][row] += dot((a[j] - LANE % 4)[t], (b[i] - LANE)[8 * (LANE % 4) + 4 * row + t]);
#else
#define UNROLLED(i, count) _Pragma("unroll") for (uint i = 0; i < (count); i++)
typedef pair fragment;
#define FRAGMENT(address) *(address)
#define PREFETCH(address) asm volatile("prefetch.global.L2 [%0];" :: "l"(address))
#define EACH_TILE(height) UNROLLED(half_j, SQUARES / 2) UNROLLED(i, height) for (uint j = 2 * half_j; j == 2 * half_j; j++)
#if SINGLE
// A single is the sum of two numbers with 10 bits each, and the product of the two lesser ones is negligible.
#define HIGH(x) (as_uint2(x) & 0xffffe000u)
#define LOW(x) as_uint2((x) - as_float2(HIGH(x)))
#define MMA(upper, lower, a_upper, a_lower, b)                                                    \
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
        : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])                          \
        : "r"((a_upper).x), "r"((a_lower).x), "r"((a_upper).y), "r"((a_lower).y), "r"((b).x), "r"((b).y));
#define MULTIPLY(height)                                                                          \
    EACH_TILE(height) { MMA(sums[i][j], sums[i][j + 1], LOW(a[j]), LOW(a[j + 1]), HIGH(b[i])) }   \
    EACH_TILE(height) { MMA(sums[i][j], sums[i][j + 1], HIGH(a[j]), HIGH(a[j + 1]), LOW(b[i])) }  \
    EACH_TILE(height) { MMA(sums[i][j], sums[i][j + 1], HIGH(a[j]), HIGH(a[j + 1]), HIGH(b[i])) }
#else
#if MMA_ROWS == 16
#define MMA(upper, lower, a_upper, a_lower, b)                                                    \
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};" \
        : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1])                          \
        : "d"(a_upper), "d"(a_lower), "d"(b));
#else
#define MMA8(c, a, b)                                                                             \
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"           \
        : "+d"(c[0]), "+d"(c[1]) : "d"(a), "d"(b));
#define MMA(upper, lower, a_upper, a_lower, b) MMA8(upper, a_upper, b) MMA8(lower, a_lower, b)
#endif
#define MULTIPLY(height)                                                                          \
    EACH_TILE(height) { MMA(sums[i][j], sums[i][j + 1], a[j].x, a[j + 1].x, b[i].x) }             \
    EACH_TILE(height) { MMA(sums[i][j], sums[i][j + 1], a[j].y, a[j + 1].y, b[i].y) }
#endif
#endif

// An input moves on by `step` pairs for each 8 of depth. Each step's fragments are loaded during the one before.
INLINE void multiply(const uint height, uint4 run, global const real *table, global const pair *starts[SQUARES],
                     const uint step, real sums[3][SQUARES][2])
{
    global const pair *strip = (global const pair *)(table + run.x) + LANE, *inputs[SQUARES];
    fragment a[SQUARES], b[3], next_a[SQUARES], next_b[3];
    UNROLLED(i, height) b[i] = FRAGMENT(strip + 32 * i);
    UNROLLED(j, SQUARES) a[j] = FRAGMENT(inputs[j] = starts[j] + run.y / 8 * step);
#pragma nounroll
    for (uint k = 8; k < run.z; k += 8) {
        strip += 4 * run.w;
        UNROLLED(i, height) next_b[i] = FRAGMENT(strip + 32 * i);
        UNROLLED(j, SQUARES) next_a[j] = FRAGMENT(inputs[j] += step);
        MULTIPLY(height)
        UNROLLED(i, height) b[i] = next_b[i];
        UNROLLED(j, SQUARES) a[j] = next_a[j];
    }
    MULTIPLY(height)
}

#define ARGUMENTS                                                                                 \
    uint count, POOL(from), POOL(to), global const real *restrict table, global const real *restrict scratch, \
        uint stride, global const uint4 *restrict tasks, global const uint4 *restrict runs, uint run_count, \
        global const uint *restrict sources, global const uint *restrict targets, uint reach,     \
        global const real *restrict scales, uint accumulate

// The warp's task, first column and inputs. Those are the scratch, or else `sources` in their pool.
#define LOCATE_TASK(in_pool)                                                                      \
    if (!count) return;                                                                           \
    uint index = get_global_id(0) / 32, first = get_global_id(1) * 8 * SQUARES;                   \
    uint4 task = tasks[index];                                                                    \
    global const pair *starts[SQUARES];                                                           \
    UNROLLED(j, SQUARES) starts[j] = in_pool                                                      \
        ? (global const pair *)VECTOR(from, sources[min(first + 8 * j + (uint)LANE / 4, count - 1)]) + LANE % 4 \
        : (global const pair *)SQUARE(scratch, stride, first + 8 * j, 0) + LANE;

// Its sums. Inputs that are `read_once` come from memory, so a whole run's are asked for at its start.
#define SUM_RUNS(in_pool, read_once)                                                              \
    real sums[3][SQUARES][2] = {{{0}}};                                                           \
    for (uint r = 0; r < run_count; r++) {                                                        \
        uint4 run = runs[index * run_count + r];                                                  \
        uint rows = first < count && run.z ? min(run.w, task.z) : 0, step = in_pool ? 4 : 32;     \
        if (read_once && rows)                                                                    \
            for (uint k = 16 * (LANE % 4); k < run.z; k += 64) UNROLLED(j, SQUARES) PREFETCH(starts[j] + (run.y + k) / 2); \
        if (rows == 24) multiply(3, run, table, starts, step, sums);                              \
        else if (rows == 16) multiply(2, run, table, starts, step, sums);                         \
        else if (rows == 8) multiply(1, run, table, starts, step, sums);                          \
    }

// A lane's pair in square i of a target's strip, and what that holds if it is added to. All of a lane's pairs are
// read before any is written, since the compiler cannot know that they differ, and would wait for each.
#define ENTRY(target, i) ((global pair *)(VECTOR(to, target) + task.y))[4 * (i) + LANE % 4]
#define BEFORE(target, i) (accumulate && target != NONE ? ENTRY(target, i) : (pair)0)

// For one target in each column.
#define PRODUCT(name, in_pool)                                                                    \
    kernel void name(ARGUMENTS)                                                                   \
    {                                                                                             \
        LOCATE_TASK(in_pool)                                                                      \
        SUM_RUNS(in_pool, in_pool)                                                                \
        uint own[SQUARES], column = first + LANE / 4;                                             \
        pair values[3][SQUARES];                                                                  \
        UNROLLED(j, SQUARES) own[j] = column + 8 * j < count ? targets[column + 8 * j] : NONE;    \
        UNROLLED(j, SQUARES) UNROLLED(i, 3) values[i][j] = 8 * i < task.z ? BEFORE(own[j], i) : (pair)0; \
        UNROLLED(j, SQUARES) {                                                                    \
            real scale = scales[min(column + 8 * j, count - 1)];                                  \
            UNROLLED(i, 3) values[i][j] += scale * (pair)(sums[i][j][0], sums[i][j][1]);          \
        }                                                                                         \
        UNROLLED(j, SQUARES) if (own[j] != NONE) UNROLLED(i, 3) if (8 * i < task.z) ENTRY(own[j], i) = values[i][j]; \
    }
PRODUCT(product, false)
PRODUCT(product_in_pool, true)

// Consecutive warps hold the images of one strip. They share out its squares, and each transforms its own.
#define UNFOLD(images)                                                                            \
    for (uint j = warp % images; j < SQUARES; j += images) {                                      \
        uint column = 8 * j + LANE / 4, own[8];                                                   \
        pair before[8], values[8];                                                                \
        UNROLLED(s, images) own[s] = held_targets[warp / images * images + s][column];            \
        UNROLLED(s, images) before[s] = BEFORE(own[s], i);                                        \
        UNROLLED(s, images) values[s] = held_scales[column] * held[warp / images * images + s][j][LANE]; \
        HADAMARD(pair, values, images)                                                            \
        UNROLLED(s, images) if (own[s] != NONE) ENTRY(own[s], i) = before[s] + values[s];         \
    }

kernel void scatter(ARGUMENTS)
{
    local pair held[8][SQUARES][32];
    local uint held_targets[8][8 * SQUARES];
    local real held_scales[8 * SQUARES];
    LOCATE_TASK(true)
    uint warp = get_local_id(0) / 32, images = task.x & 255;
    for (uint at = LANE; at < 8 * SQUARES; at += 32) {
        uint column = first + at, image = (task.x >> 8) + (warp & (images - 1));
        held_targets[warp][at] = images && column < count ? targets[column * reach + image] : NONE;
        if (!warp) held_scales[at] = scales[min(column, count - 1)];
    }
    SUM_RUNS(true, false)
    UNROLLED(i, 3) {
        if (i) barrier(CLK_LOCAL_MEM_FENCE);
        UNROLLED(j, SQUARES) held[warp][j][LANE] = (pair)(sums[i][j][0], sums[i][j][1]);
        barrier(CLK_LOCAL_MEM_FENCE);
        uint live = 8 * i < task.z ? images : 0;
        if (live == 8) { UNFOLD(8) }
        else if (live == 4) { UNFOLD(4) }
        else if (live == 2) { UNFOLD(2) }
        else if (live == 1) { UNFOLD(1) }
    }
}
