/* Drops instructions whose results nothing reads, and moves each Memset down to the first use of
 * its tile, so that a tile cleared at the top of a kernel holds no memory until it is needed.
 * One backward walk does both. */
#include "backend/backend.h"

#include "backend/edit.h"
#include "loop/effects.h"

typedef struct tile_future {
    uint32_t next_use; /* an instruction plus one, or 0 */
    bool is_read;
} tile_future;

static bool is_movable_tile(const bir_program *program, const bir_operand *operand) {
    return operand->kind == BIR_ACCESS && bir_tensor_of(program, operand)->space != BIR_DRAM &&
           !bir_tensor_of(program, operand)->pinned;
}

static bool is_dead(const bir_program *program, const bir_instr *instr, const tile_future *future) {
    for (uint32_t i = 0; i < instr->out_count; i++) {
        const bir_operand *out = &bir_outs(program, instr)[i];
        if (out->kind != BIR_ACCESS || future[out->tensor].is_read ||
            !is_movable_tile(program, out))
            return false;
    }
    return instr->out_count > 0 && !effect_is_hidden(instr) &&
           !effect_uses_reduction(program, instr);
}

static bool is_free_fill(const bir_program *program, const bir_instr *instr) {
    return effect_is_plain_fill(program, instr) &&
           is_movable_tile(program, bir_outs(program, instr));
}

static void note_uses(const bir_program *program, uint32_t at, tile_future *future) {
    const bir_instr *instr = &program->instrs.items[at];
    for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
        const bir_operand *operand = &bir_outs(program, instr)[i];
        if (operand->kind == BIR_ACCESS) {
            future[operand->tensor].next_use = at + 1;
            future[operand->tensor].is_read |= i >= instr->out_count;
        }
    }
}

/* Returns how many instructions were dropped. */
static uint32_t simplify(program_edit *edit, tile_future *future, bool *awaited) {
    const bir_program *program = edit->program;
    uint32_t dropped = 0, barrier = (uint32_t)program->instrs.count;
    for (uint32_t at = (uint32_t)program->instrs.count; at-- > 0;) {
        const bir_instr *instr = &program->instrs.items[at];
        for (uint32_t i = 0; i < instr->edge_count; i++)
            awaited[bir_edges(program, instr)[i].producer] = true;
        if (is_dead(program, instr, future)) {
            edit_drop(edit, at);
            dropped++;
            continue;
        }
        if (instr->opcode == BIR_OP_ALL_ENGINE_BARRIER)
            barrier = at;
        if (is_free_fill(program, instr) && !awaited[at]) {
            /* An earlier fill of the tile goes before this one's old place, and so stays first. */
            uint32_t next_use = future[bir_outs(program, instr)->tensor].next_use;
            if (next_use > at + 2 && next_use <= barrier)
                edit_move_before(edit, at, next_use - 1);
        }
        note_uses(program, at, future);
    }
    return dropped;
}

bool backend_simplify(bir_program **program, const backend_context *context, trn_error *error) {
    size_t count = (*program)->instrs.count;
    program_edit edit = {.program = *program};
    tile_future *future = calloc((*program)->tensors.count + 1, sizeof *future);
    bool *awaited = calloc(count + 1, sizeof *awaited);
    bool ok = future && awaited;
    if (ok && simplify(&edit, future, awaited) == count && count > 0)
        log_message(context->options, TRN_LOG_WARNING,
                    "nothing is stored to HBM, so every instruction is dead and was removed");
    free(future);
    free(awaited);
    return ok ? edit_apply(&edit, error) : error_no_memory(error);
}
