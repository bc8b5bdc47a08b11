// The Hadamard transform before a GPU's matrix product.
//
// Scratch is stored in squares of 8 columns by 8 entries, each by columns, so that the 32 work-items
// which share a square touch consecutive memory. The squares of 8 columns follow one another.
// A piece is 8 entries: (first image << 8 | images, place in the vectors, place in scratch, image step).

// The square that holds a column's entry, for multiples of 8.
#define SQUARE(scratch, stride, column, entry) ((scratch) + (ulong)(column) * (stride) + 8 * (entry))

#define LOCATE_PIECE                                                                              \
    uint item = get_local_id(0), column = get_group_id(1) * 8 + item % 32 / 4;                    \
    uint index = get_group_id(0) * (GROUP / 32) + item / 32;                                      \
    if (column >= count || index >= piece_count) return;                                          \
    uint4 piece = pieces[index];                                                                  \
    uint images = piece.x & 255;                                                                  \
    stencils += column * reach + (piece.x >> 8);                                                  \
    scratch = SQUARE(scratch, stride, get_group_id(1) * 8, piece.z) + 2 * (item % 32);

// With a constant count, all sources are looked up and then all are loaded at once.
#define FOLD(count)                                                                               \
    {                                                                                             \
        uint sources[8];                                                                          \
        pair values[8];                                                                           \
        _Pragma("unroll") for (uint s = 0; s < count; s++) sources[s] = stencils[s];              \
        _Pragma("unroll") for (uint s = 0; s < count; s++)                                        \
            values[s] = sources[s] != NONE ? ((global pair *)(VECTOR(from, sources[s]) + piece.y))[item % 4] : (pair)0; \
        HADAMARD(pair, values, count)                                                             \
        _Pragma("unroll") for (uint s = 0; s < count; s++) *(global pair *)(scratch + 8 * s * piece.w) = values[s]; \
    }

kernel void fold(uint count, POOL(from), global real *scratch, uint stride, global const uint4 *pieces,
                 global const uint *stencils, uint piece_count, uint reach)
{
    LOCATE_PIECE
    if (images == 2) FOLD(2)
    else if (images == 4) FOLD(4)
    else if (images == 8) FOLD(8)
    else FOLD(1)
}
