/* The branches of a run-time loop that has been unrolled. Each tests what the unrolling assumed of
 * its register: see AllEngineBarrier in bir/opcode.h. */
#ifndef TRNTUNE_BIR_BRANCH_H
#define TRNTUNE_BIR_BRANCH_H

#include "bir/program.h"

/* What a run found at one. */
typedef struct bir_branch {
    uint32_t instr;
    bool was_assumed;
    double value; /* of its register */
} bir_branch;

typedef VEC(bir_branch) bir_branches;

static inline bool bir_is_branch(const bir_program *program, const bir_instr *instr) {
    if (instr->opcode != BIR_OP_ALL_ENGINE_BARRIER || instr->in_count != 2)
        return false;
    bir_alu op = bir_attrs_of(program, instr)->op0;
    return op == BIR_ALU_EQ || op == BIR_ALU_NE;
}

static inline bool bir_has_branches(const bir_program *program) {
    VEC_FOREACH (instr, &program->instrs) {
        if (bir_is_branch(program, instr))
            return true;
    }
    return false;
}

#endif
