// The matrix product on NVIDIA's fp64 tensor cores. A warp makes 32 rows of 64 columns.
// A task is (first run, end, output, rows), and a run is (tile, input, depth, unused).
//
// In PTX's fragments, lane 4g + t holds A's rows g and g + 8 at depth t, B's column g at depth t,
// and C's columns 2t and 2t + 1 in those rows. Rows and depths may be named in any order, so here
// the lane takes rows 4g to 4g + 3 and depths 2t and 2t + 1, which lie side by side in memory.

#if MMA_ROWS == 16
#define MMA(even, odd, a, b, upper, lower)                                                        \
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};" \
        : "+d"(even[upper]), "+d"(odd[upper]), "+d"(even[lower]), "+d"(odd[lower])                \
        : "d"(a.s##upper), "d"(a.s##lower), "d"(b));
#else
#define MMA8(even, odd, a, b)                                                                     \
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"           \
        : "+d"(even), "+d"(odd) : "d"(a), "d"(b));
#define MMA(even, odd, a, b, upper, lower)                                                        \
    MMA8(even[upper], odd[upper], a.s##upper, b) MMA8(even[lower], odd[lower], a.s##lower, b)
#endif

kernel void product(uint count, global const double *restrict table, global const double *restrict input,
                    uint input_stride, global double *restrict output, uint output_stride,
                    global const uint4 *restrict tasks, global const uint4 *restrict runs)
{
    ulong first_column = get_group_id(1) * 64;
    if (first_column >= count) return;
    uint g = get_local_id(0) / 4, t = get_local_id(0) % 4;
    uint4 task = tasks[get_group_id(0)];
    input += (first_column + g) * input_stride + 2 * t;
    table += 64 * t + 4 * g;
    double even[8][4] = {{0}}, odd[8][4] = {{0}};
    for (uint r = task.x; r < task.y; r++) {
        uint4 run = runs[r];
        for (uint k = 0; k < run.z; k += 8) {
            global const double4 *tile = (global const double4 *)(table + run.x + 32 * k);
            double4 a0 = tile[0], a1 = tile[8];
            double2 b[8];
#pragma unroll
            for (uint j = 0; j < 8; j++) b[j] = *(global const double2 *)(input + 8 * j * input_stride + run.y + k);
#pragma unroll
            for (uint j = 0; j < 8; j++) { MMA(even[j], odd[j], a0, b[j].x, 0, 1) MMA(even[j], odd[j], a0, b[j].x, 2, 3) }
#pragma unroll
            for (uint j = 0; j < 8; j++) { MMA(even[j], odd[j], a1, b[j].y, 0, 1) MMA(even[j], odd[j], a1, b[j].y, 2, 3) }
        }
    }
    if (4 * g >= task.w) return;
    output += (first_column + 2 * t) * output_stride + task.z + 4 * g;
#pragma unroll
    for (uint j = 0; j < 8; j++) {
        *(global double4 *)(output + 8 * j * output_stride) = (double4)(even[j][0], even[j][1], even[j][2], even[j][3]);
        *(global double4 *)(output + (8 * j + 1) * output_stride) = (double4)(odd[j][0], odd[j][1], odd[j][2], odd[j][3]);
    }
}
