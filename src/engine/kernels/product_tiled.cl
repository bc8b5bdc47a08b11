// The matrix product for any GPU. 128 work-items make 32 rows of 64 columns, 4 by 4 each.
// A task is (first run, end, output, rows), and a run is (tile, input, depth, unused).

kernel void product(uint count, global const double *table, global const double *input,
                    uint input_stride, global double *output, uint output_stride,
                    global const uint4 *tasks, global const uint4 *runs)
{
    local double a[8][32], b[8][65];
    ulong first_column = get_group_id(1) * 64;
    if (first_column >= count) return;
    uint item = get_local_id(0), row = item % 8, column = item / 8;
    uint4 task = tasks[get_group_id(0)];
    input += (first_column + column) * input_stride + row;
    double sums[4][4] = {{0}};
    for (uint r = task.x; r < task.y; r++) {
        uint4 run = runs[r];
        for (uint k0 = 0; k0 < run.z; k0 += 8) {
#pragma unroll
            for (uint i = item; i < 256; i += 128) a[i / 32][i % 32] = table[run.x + k0 * 32 + i];
#pragma unroll
            for (uint j = 0; j < 64; j += 16) b[row][column + j] = input[j * input_stride + run.y + k0];
            barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
            for (uint k = 0; k < 8; k++)
#pragma unroll
                for (uint j = 0; j < 4; j++)
#pragma unroll
                    for (uint i = 0; i < 4; i++)
                        sums[j][i] = fma(a[k][row + 8 * i], b[k][column + 16 * j], sums[j][i]);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
    output += (first_column + column) * output_stride + task.z + row;
#pragma unroll
    for (uint j = 0; j < 4; j++)
#pragma unroll
        for (uint i = 0; i < 4; i++)
            if (8 * i < task.w) output[16 * j * output_stride + 8 * i] = sums[j][i];
}
