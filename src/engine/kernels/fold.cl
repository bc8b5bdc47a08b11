// The Hadamard transforms before and after a GPU's matrix product. Four work-items share a piece of
// eight entries: (first image << 8 | images, place in the vectors, place in scratch, image step).

kernel void fold(uint count, POOL(from), global double *scratch, uint stride,
                 global const uint4 *pieces, global const uint *stencils, uint reach)
{
    uint column = get_group_id(0), item = get_group_id(1) * GROUP + get_local_id(0);
    if (item / 4 >= count) return;
    uint4 piece = pieces[item / 4];
    uint images = piece.x & 255;
    stencils += column * reach + (piece.x >> 8);
    double2 values[8];
#pragma unroll
    for (uint s = 0; s < 8; s++) {
        values[s] = 0;
        uint source = s < images ? stencils[s] : NONE;
        if (source != NONE) values[s] = ((global double2 *)(VECTOR(from, source) + piece.y))[item % 4];
    }
    HADAMARD(double2, values, images)
    scratch += (ulong)column * stride + piece.z;
#pragma unroll
    for (uint s = 0; s < 8; s++)
        if (s < images) ((global double2 *)(scratch + s * piece.w))[item % 4] = values[s];
}

kernel void unfold(uint count, POOL(to), global const double *scratch, uint stride,
                   global const uint4 *pieces, global const uint *stencils, uint reach,
                   global const double *scales, uint accumulate)
{
    uint column = get_group_id(0), item = get_group_id(1) * GROUP + get_local_id(0);
    if (item / 4 >= count) return;
    uint4 piece = pieces[item / 4];
    uint images = piece.x & 255;
    stencils += column * reach + (piece.x >> 8);
    scratch += (ulong)column * stride + piece.z;
    double2 values[8];
#pragma unroll
    for (uint s = 0; s < 8; s++) {
        values[s] = 0;
        if (s < images) values[s] = scales[column] * ((global const double2 *)(scratch + s * piece.w))[item % 4];
    }
    HADAMARD(double2, values, images)
#pragma unroll
    for (uint s = 0; s < 8; s++) {
        uint target = s < images ? stencils[s] : NONE;
        if (target == NONE) continue;
        global double2 *entry = (global double2 *)(VECTOR(to, target) + piece.y) + item % 4;
        if (accumulate) values[s] += *entry;
        *entry = values[s];
    }
}
