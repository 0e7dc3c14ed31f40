/* Follows, tensor by tensor, what differs between ranks. */
#include "bir/ranks.h"

#include "bir/describe.h"

static bool joins_ranks(const bir_program *program, const bir_instr *instr) {
    return bir_lane_of(program, instr) == BIR_LANE_COLLECTIVE;
}

bool bir_has_other_ranks(const bir_program *program) {
    VEC_FOREACH (instr, &program->instrs) {
        if (joins_ranks(program, instr))
            return true;
    }
    return false;
}

static bool gives_own_parts(const bir_program *program, const bir_instr *instr) {
    const bir_attrs *attrs = bir_attrs_of(program, instr);
    size_t length;
    const int64_t *groups = bir_list(program, attrs->list, &length);
    return joins_ranks(program, instr) && length > 1 && groups[1] >= 0 &&
           (attrs->collective == BIR_CC_REDUCE_SCATTER || attrs->collective == BIR_CC_ALL_TO_ALL);
}

static uint32_t first_unlike_collective(const bir_program *program, bool *differs) {
    for (uint32_t id = 0; id < program->instrs.count; id++) {
        const bir_instr *instr = &program->instrs.items[id];
        const bir_operand *operands = bir_outs(program, instr);
        bool reads_own = false;
        for (uint32_t i = instr->out_count; i < bir_operand_count(instr); i++)
            reads_own |= operands[i].kind == BIR_ACCESS && differs[operands[i].tensor];
        if (reads_own && joins_ranks(program, instr))
            return id;
        for (uint32_t i = 0; i < instr->out_count; i++) {
            if (operands[i].kind == BIR_ACCESS)
                differs[operands[i].tensor] |= reads_own || gives_own_parts(program, instr);
        }
    }
    return BIR_NONE;
}

bool bir_check_ranks_alike(const bir_program *program, trn_error *error) {
    bool *differs = calloc(program->tensors.count + 1, sizeof *differs);
    if (!differs)
        return error_no_memory(error);
    uint32_t id = first_unlike_collective(program, differs);
    free(differs);
    return id == BIR_NONE ||
           error_set(error,
                     "%s: it needs what the other ranks made of their parts of an earlier "
                     "collective, and only rank 0 is run. Run the two stages one at a time",
                     bir_instr_place(program, id).text);
}
