/* Operators that are no single pass of an ALU. The legacy compiler expands them, and the current
 * one refuses most; either way they must not look cheap to a search. */
#include "cost/silicon/pricing.h"

/* AWS's table of engines gives GpSimd's rsqrt as a quarter of the scalar engine's speed. */
enum { GPSIMD_RSQRT_CYCLES = 4 };

static bool is_square(const silicon_pricing *p, uint32_t input) {
    const bir_operand *exponent = bir_ins(p->program, p->instr) + input;
    return input < p->instr->in_count && exponent->kind == BIR_IMMEDIATE && exponent->value == 2;
}

static double step_cycles(const silicon_pricing *p, bir_alu op, uint32_t input, bool is_reversed) {
    bool takes_tile = p->instr->opcode == BIR_OP_TENSOR_TENSOR || p->attrs->is_tensor_tensor_scan ||
                      (input == 2 && p->attrs->is_scalar_tensor_tensor);
    double reciprocal = p->constants[SILICON_RECIPROCAL_CYCLES];
    switch (op) {
    case BIR_ALU_DIVIDE: /* a reciprocal, then a product; that of one number is made once */
        return takes_tile || is_reversed ? reciprocal : 0;
    case BIR_ALU_RSQRT:
        return GPSIMD_RSQRT_CYCLES - 1;
    case BIR_ALU_POW:
    case BIR_ALU_MOD: /* no figure is published, and either one can divide */
        if (op == BIR_ALU_POW && !is_reversed && is_square(p, input))
            return 0;
        p->record->traits |= COST_GUESSED;
        return reciprocal * p->chip->clock_mhz[ENGINE_POOL] / p->chip->clock_mhz[ENGINE_DVE];
    default:
        return 0;
    }
}

double silicon_expansion_cycles(const silicon_pricing *p) {
    return step_cycles(p, p->attrs->op0, 1, p->attrs->reverse0) +
           step_cycles(p, p->attrs->op1, 2, p->attrs->reverse1);
}
