/* NeuronCore-v2 takes an activation's bias only from a tile. So each number that is used as one is
 * put in a tile at the top of the kernel. */
#include "emit/writer.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* The bias as text, if it is a number that needs a tile. Otherwise NULL. */
static const char *tiled_number(emit_writer *w, const bir_instr *instr) {
    if (w->program->target->immediate_bias || instr->opcode != BIR_OP_ACTIVATION ||
        instr->in_count < 2)
        return NULL;
    const bir_operand *bias = &bir_ins(w->program, instr)[1];
    bool is_needed = bias->kind == BIR_IMMEDIATE && bias->value != 0;
    return is_needed ? emit_number(w, bias->value, BIR_FLOAT32) : NULL;
}

static const emit_bias *tile_of(const emit_writer *w, const char *number) {
    const emit_bias *tile = w->biases;
    while (tile && strcmp(tile->number, number) != 0)
        tile = tile->next;
    return tile;
}

/* "plus_1e_05", "minus_0_5" */
static const char *name_for(emit_writer *w, const bir_instr *instr) {
    double value = bir_ins(w->program, instr)[1].value;
    char name[32];
    snprintf(name, sizeof name, "%s_%.3g", value < 0 ? "minus" : "plus", fabs(value));
    for (char *point; (point = strchr(name, '.'));)
        *point = '_';
    return emit_new_name(w, name, 0, BIR_NONE);
}

void emit_bias_tiles(emit_writer *w) {
    VEC_FOREACH (instr, &w->program->instrs) {
        const char *number = tiled_number(w, instr);
        if (!number || tile_of(w, number))
            continue;
        emit_bias *tile = ARENA_NEW(&w->memory, emit_bias, 1);
        if (!tile) {
            emit_fail(w, "out of memory");
            return;
        }
        *tile = (emit_bias){number, name_for(w, instr), w->biases};
        w->biases = tile;
        emit_line(w, "%s = nl.ndarray((%d, 1), dtype=nl.float32, buffer=nl.sbuf)", tile->name,
                  TARGET_PARTITIONS);
        emit_line(w, "nisa.memset(dst=%s, value=%s)", tile->name, number);
    }
}

const char *emit_bias_operand(emit_writer *w, const bir_instr *activation) {
    const bir_operand *ins = bir_ins(w->program, activation);
    const char *number = tiled_number(w, activation);
    const emit_bias *tile = number ? tile_of(w, number) : NULL;
    if (!tile)
        return emit_operand(w, activation, &ins[1]);
    const linear *rows = emit_count_of(w, &bir_pattern_of(w->program, &ins[0])->dims[0]);
    if (linear_is(rows, TARGET_PARTITIONS))
        return tile->name;
    return emit_format(w, "%s[0:%s, :]", tile->name, emit_index_text(w, rows));
}
