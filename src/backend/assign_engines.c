/* Gives an engine to each instruction that names none. Those that the vector and the scalar engine
 * can both run are left for the scheduler, except where the vendor's compiler is known not to share
 * them out: docs/accuracy.md has the counters that show it. */
#include "backend/backend.h"

#include "base/numeric.h"

/* The scalar engine computes in float32, which cannot hold every integer. */
static bool suits_float32(const bir_program *program, const bir_instr *instr) {
    for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
        const bir_operand *operand = &bir_outs(program, instr)[i];
        bool is_short_input = i >= instr->out_count && bir_dtype_is_integer(operand->dtype) &&
                              bir_dtypes[operand->dtype].bytes <= 2;
        if (operand->kind == BIR_ACCESS && bir_dtypes[operand->dtype].class != BIR_CLASS_FLOAT &&
            !is_short_input)
            return false;
    }
    return true;
}

/* Whether data * scale + bias computes it. */
static bool is_affine(const bir_instr *instr, const bir_attrs *attrs) {
    if (instr->out_count != 1 || attrs->acc != BIR_ACC_IDLE || attrs->is_scalar_tensor_tensor ||
        attrs->is_tensor_tensor_scan)
        return false;
    if (attrs->op1 == BIR_ALU_BYPASS)
        return attrs->op0 == BIR_ALU_MULTIPLY || attrs->op0 == BIR_ALU_ADD;
    return attrs->op0 == BIR_ALU_MULTIPLY && attrs->op1 == BIR_ALU_ADD;
}

static bool suits_scalar_engine(const bir_program *program, const bir_instr *instr) {
    const bir_attrs *attrs = bir_attrs_of(program, instr);
    bool is_scalar_op =
        instr->opcode == BIR_OP_TENSOR_SCALAR_PTR || instr->opcode == BIR_OP_TENSOR_SCALAR;
    return (instr->opcode == BIR_OP_TENSOR_COPY || (is_scalar_op && is_affine(instr, attrs))) &&
           !attrs->keep_order && !attrs->is_spill && suits_float32(program, instr);
}

static engine usual_engine(const bir_program *program, const bir_instr *instr) {
    static const engine preferred[] = {ENGINE_DVE, ENGINE_ACTIVATION, ENGINE_PE, ENGINE_POOL};
    switch (bir_class_of(instr)) {
    case BIR_IS_DMA:
        return ENGINE_DMA;
    case BIR_IS_COLLECTIVE:
        return ENGINE_POOL;
    case BIR_IS_COMPUTE:
    case BIR_IS_MATMUL:
        break;
    default:
        return instr->opcode == BIR_OP_ALL_ENGINE_BARRIER ? ENGINE_ALL : ENGINE_SP;
    }
    if (instr->opcode == BIR_OP_TENSOR_REDUCE &&
        bir_attrs_of(program, instr)->axis >= BIR_AXIS_XYZWC)
        return ENGINE_POOL;
    for (size_t i = 0; i < COUNT_OF(preferred); i++) {
        if (bir_opcodes[instr->opcode].engines >> preferred[i] & 1)
            return preferred[i];
    }
    return ENGINE_SP;
}

static bool is_copy_within_sbuf(const bir_program *program, const bir_instr *instr) {
    return instr->opcode == BIR_OP_TENSOR_COPY &&
           bir_is_in(program, bir_ins(program, instr), BIR_SBUF);
}

static void assign(bir_program *program, engine for_either) {
    VEC_FOREACH (instr, &program->instrs) {
        if (instr->engine == ENGINE_UNASSIGNED)
            instr->engine = !suits_scalar_engine(program, instr)  ? usual_engine(program, instr)
                            : is_copy_within_sbuf(program, instr) ? ENGINE_UNASSIGNED
                                                                  : for_either;
    }
}

bool backend_assign_engines(bir_program **program, const backend_context *context,
                            trn_error *error) {
    (void)context;
    (void)error;
    assign(*program, ENGINE_UNASSIGNED);
    return true;
}

bool backend_assign_engines_as_legacy(bir_program **program, const backend_context *context,
                                      trn_error *error) {
    (void)context;
    (void)error;
    assign(*program, (*program)->target->favours_scalar ? ENGINE_ACTIVATION : ENGINE_UNASSIGNED);
    return true;
}
