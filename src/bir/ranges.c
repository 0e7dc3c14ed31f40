/* The table of valid ranges. Operands are float32, whose pi lies just above the true one. */
#include "bir/ranges.h"

static const bir_range ranges[BIR_FUNC_COUNT] = {
    [BIR_FUNC_LOG] = {0x1p-64, 0x1p64, false, "[2^-64, 2^64]"},
    [BIR_FUNC_SQRT] = {0x1p-116, 0x1p118, false, "[2^-116, 2^118]"},
    [BIR_FUNC_RSQRT] = {0x1p-87, 0x1p97, false, "[2^-87, 2^97]"},
    [BIR_FUNC_RECIPROCAL] = {0x1p-42, 0x1p42, true, "[2^-42, 2^42], of either sign"},
    /* Reducing an angle in float32 overshoots a little. The source says that the chip goes on with
     * a cubic, and its example, sin(9) = 27.65, shows that to be Taylor's at pi. */
    [BIR_FUNC_SIN] = {-(float)M_PI, (float)M_PI, false, "[-pi, pi]", 0x1p-7},
    [BIR_FUNC_ARCTAN] = {-(float)M_PI_2, (float)M_PI_2, false, "[-pi/2, pi/2]"},
};

bir_range bir_func_range(bir_func func) {
    return ranges[func].text ? ranges[func] : (bir_range){.least = -INFINITY, .most = INFINITY};
}
