// Between a leaf's node values and its coefficients of total degree below ORDER. A work-group takes
// one leaf, and applies the matrix along x, y and z to make one plane of the result at a time.
#define PLANE (ORDER * ORDER)
#define EACH(i, count) for (uint i = get_local_id(0); i < (count); i += GROUP)

INLINE double inner(local const double *row, local const double *line, uint step)
{
    double sum = 0;
#pragma unroll
    for (uint k = 0; k < ORDER; k++) sum = fma(row[k], line[k * step], sum);
    return sum;
}

kernel void analyze(uint count, POOL(from), POOL(to), global const uint *slots,
                    global const double *weights, uint components)
{
    local double matrix[PLANE], first[PLANE], second[PLANE];
    uint leaf = get_group_id(0);
    if (leaf >= count) return;
    global const double *values = VECTOR(from, leaf);
    global double *series = VECTOR(to, leaf);
    EACH(i, PLANE) matrix[i] = weights[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint plane = 0; plane < components * PLANES; plane++) {
        uint x = plane % PLANES, lines = ORDER - x;
        EACH(i, PLANE) {
            global const double *line = values + (plane - x) * PLANE + i;
            double sum = 0;
#pragma unroll
            for (uint k = 0; k < PLANES; k++) sum = fma(matrix[x * ORDER + k], line[k * PLANE], sum);
            first[i] = PLANES > 1 ? sum : line[0];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(i, lines * ORDER) second[i] = inner(matrix + i / ORDER * ORDER, first + i % ORDER, ORDER);
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(i, lines * ORDER) {
            uint slot = slots[plane * PLANE + i];
            if (slot != NONE) series[slot] = inner(matrix + i % ORDER * ORDER, second + i / ORDER * ORDER, 1);
        }
    }
}

kernel void synthesize(uint count, POOL(from), POOL(to), global const uint *slots,
                       global const double *weights, uint components)
{
    local double matrix[PLANE], first[PLANE], second[PLANE];
    uint leaf = get_group_id(0);
    if (leaf >= count) return;
    global const double *series = VECTOR(from, leaf);
    global double *values = VECTOR(to, leaf);
    EACH(i, PLANE) matrix[i] = weights[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint plane = 0; plane < components * PLANES; plane++) {
        uint x = plane % PLANES;
        EACH(i, PLANE) {
            global const uint *line = slots + (plane - x) * PLANE + i;
            int powers = min(PLANES, ORDER - (int)(i / ORDER + i % ORDER));
            double sum = 0;
            for (int k = 0; k < powers; k++)
                sum = fma(PLANES > 1 ? matrix[x * ORDER + k] : 1, series[line[k * PLANE]], sum);
            first[i] = sum;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(i, PLANE) second[i] = inner(matrix + i / ORDER * ORDER, first + i % ORDER, ORDER);
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(i, PLANE) values[plane * PLANE + i] = inner(matrix + i % ORDER * ORDER, second + i / ORDER * ORDER, 1);
    }
}
