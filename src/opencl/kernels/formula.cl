// A formula's Legendre coefficients on many cells. It is interpreted, so that a new one needs no compiler.

// An operation is (code, result, a, b). The codes count the variants of `Unary`, and then those of `Binary`.
#define CONSTANT 0
#define COORDINATE 1
#define UNARY 2
#define BINARY (UNARY + 26)

INLINE double operate(const uint code, const double a, const double b)
{
    switch (code) {
    case UNARY + 0: return -a;
    case UNARY + 1: return a * a;
    case UNARY + 2: return 1 / a;
    case UNARY + 3: return sqrt(a);
    case UNARY + 4: return cbrt(a);
    case UNARY + 5: return exp(a);
    case UNARY + 6: return expm1(a);
    case UNARY + 7: return log(a);
    case UNARY + 8: return log1p(a);
    case UNARY + 9: return sin(a);
    case UNARY + 10: return cos(a);
    case UNARY + 11: return tan(a);
    case UNARY + 12: return asin(a);
    case UNARY + 13: return acos(a);
    case UNARY + 14: return atan(a);
    case UNARY + 15: return sinh(a);
    case UNARY + 16: return cosh(a);
    case UNARY + 17: return tanh(a);
    case UNARY + 18: return asinh(a);
    case UNARY + 19: return acosh(a);
    case UNARY + 20: return atanh(a);
    case UNARY + 21: return erf(a);
    case UNARY + 22: return erfc(a);
    case UNARY + 23: return fabs(a);
    case UNARY + 24: return isnan(a) ? a : a == 0 ? 0 : copysign(1.0, a);
    case UNARY + 25: return floor(a);
    case BINARY + 0: return a + b;
    case BINARY + 1: return a - b;
    case BINARY + 2: return a * b;
    case BINARY + 3: return pow(a, b);
    case BINARY + 4: return a > b || isnan(a) ? a : b;
    case BINARY + 5: return atan2(a, b);
    case BINARY + 6: return a;
    default: return NAN;
    }
}

// A work-item takes one node. A cell is its lower corner and its sides.
kernel void sample(uint count, global double *values, global const double *cells, global const double *nodes,
                   uint order, uint size, global const uint4 *operations, uint operation_count,
                   global const double *constants, global const uint *outputs, uint output_count)
{
#pragma OPENCL FP_CONTRACT OFF
    ITEM(item)
    const uint cell = item / size, node = item % size;
    cells += 6 * cell;
    double registers[REGISTERS];
    for (uint at = 0; at < operation_count; at++) {
        const uint4 own = operations[at];
        if (own.x == CONSTANT) registers[own.y] = constants[own.z];
        else if (own.x == COORDINATE) registers[own.y] = cells[own.z] + nodes[node / own.w % order] * cells[3 + own.z];
        else registers[own.y] = operate(own.x, registers[own.z], registers[own.w]);
    }
    for (uint output = 0; output < output_count; output++)
        values[(cell * output_count + output) * size + node] = registers[outputs[output]];
}

// Applies a matrix, which is [input][output], along the axis whose neighbours lie `step` apart.
kernel void along_axis(uint count, global const double *from, global double *to, global const double *matrix, uint order, uint step)
{
    ITEM(item)
    const uint output = item / step % order;
    from += item - output * step;
    double sum = 0;
    for (uint input = 0; input < order; input++) sum = fma(matrix[input * order + output], from[input * step], sum);
    to[item] = sum;
}

// A work-item takes one number of a box.
kernel void pick(uint count, POOL(moments), uint lanes, global const double *coefficients, uint size,
                 global const uint *slots, uint first, global const uint *places, double least, double factor)
{
    ITEM(item)
    const uint cell = item / (lanes * moments_stride), number = item % (lanes * moments_stride), place = places[number];
    const double moment = place == NONE ? 0 : coefficients[cell * size + place];
    BOX(moments, slots[first + cell])[number] = fabs(moment) < least ? 0 : factor * moment;
}
