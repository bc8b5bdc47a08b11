// Sums of vectors, changes of their signs, and the regrouping of siblings. A work-group takes one target or family.

// `places` tells, for each pair of a target's entries, where it lies in a source.
kernel void sum_vectors(uint count, POOL(from), POOL(to), global const uint *targets, global const uint *ends,
                        global const uint *sources, global const uint *places, uint accumulate)
{
    uint row = get_group_id(0);
    if (row >= count) return;
    global pair *target = (global pair *)VECTOR(to, targets[row]);
    uint first = row ? ends[row - 1] : 0, end = ends[row];
    for (uint i = get_local_id(0); i < to_stride / 2; i += GROUP) {
        pair sum = 0;
        if (accumulate) sum = target[i];
        for (uint s = first, place = places[i]; s < end && place != NONE; s++)
            sum += ((global pair *)VECTOR(from, sources[s]))[place];
        target[i] = sum;
    }
}

// The two pools are the same.
kernel void flip_vectors(uint count, POOL(from), POOL(to), global const uint *vectors, global const uint *negated)
{
    uint row = get_group_id(0);
    if (row >= count) return;
    global real *vector = VECTOR(to, vectors[row]);
    for (uint i = get_local_id(0); i < to_stride; i += GROUP)
        if (negated[i]) vector[i] = -vector[i];
}

// family[c][j] = sum over s of (-1)^popcount(s & (c ^ class(j))) child_s[slot(j)], or its transpose. A member is
// (slot(j), j << 3 | class(j)).
// The children take the signs of class(j), so that neighbouring work-items meet neighbouring entries of the family.
#define SIGNED(value, mask) (popcount(mask) & 1 ? -(value) : (value))
kernel void regroup(uint count, POOL(from), POOL(to), global const uint2 *members,
                    global const uint *families, global const uint *children, uint member_count,
                    uint siblings, uint class_stride, uint gathers)
{
    uint column = get_group_id(0);
    if (column >= count) return;
    children += column * siblings;
    global real *family = gathers ? VECTOR(to, families[column]) : VECTOR(from, families[column]);
    for (uint at = get_local_id(0); at < member_count; at += GROUP) {
        uint slot = members[at].x, j = members[at].y >> 3, parity = members[at].y & 7;
        real values[8];
#pragma unroll
        for (uint s = 0; s < 8; s++) {
            values[s] = 0;
            if (s >= siblings) continue;
            if (!gathers) values[s] = family[s * class_stride + j];
            else if (children[s] != NONE) values[s] = SIGNED(VECTOR(from, children[s])[slot], s & parity);
        }
        HADAMARD(real, values, 8)
#pragma unroll
        for (uint s = 0; s < 8; s++) {
            if (s >= siblings) continue;
            if (gathers) family[s * class_stride + j] = values[s];
            else if (children[s] != NONE) VECTOR(to, children[s])[slot] = SIGNED(values[s], s & parity);
        }
    }
}
