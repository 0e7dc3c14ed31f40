/* Shares one statement between the vector and the scalar engine. */
#include "lower/nest/nest.h"

#include <math.h>

enum { LEAST_PART = 256 }; /* elements, beside which starting an instruction counts for little */

static bool is_streamed(const nest_operand *operand) {
    return operand->tile && !(operand->rank == 2 && linear_is(operand->dims[1].count, 1));
}

/* The steps of the outermost free dimension, if all the operands have the same; else 0. Two engines
 * cannot read one bank of PSUM at once. */
static int64_t common_count(const nest_statement *s) {
    const linear *count = s->operands[0]->dims[1].count;
    for (int i = 0; i < s->out_count + s->in_count; i++) {
        const nest_operand *operand = s->operands[i];
        if (is_streamed(operand) && (operand->tile->space != BIR_SBUF ||
                                     !linear_is(operand->dims[1].count, count->constant)))
            return 0;
    }
    return count->constant;
}

static void keep_stretch(nest_statement *s, int64_t start, int64_t count, scratch_arena *memory) {
    for (int i = 0; i < s->out_count + s->in_count; i++) {
        if (!is_streamed(s->operands[i]))
            continue;
        nest_operand *part = scratch_copy(memory, s->operands[i], sizeof *part);
        part->offset = linear_plus(memory, part->offset, start * part->dims[1].step);
        part->dims[1].count = linear_constant(memory, count);
        s->operands[i] = part;
    }
}

double nest_split_statement(nest_statement *s, double share, scratch_arena *memory) {
    const nest_operand *result = s->operands[0];
    int64_t count = common_count(s), inner = 1;
    for (int d = 2; d < result->rank; d++)
        inner *= result->dims[d].count->high;
    int64_t grain = inner == 1 ? TARGET_PARTITIONS : 1;
    int64_t moved = llround(share * (double)count / (double)grain) * grain;
    if (moved * inner < LEAST_PART || (count - moved) * inner < LEAST_PART) {
        s->engine = share > 0.5 ? ENGINE_ACTIVATION : ENGINE_DVE;
        return share > 0.5;
    }
    s->next = scratch_copy(memory, s, sizeof *s);
    s->engine = ENGINE_DVE;
    s->next->engine = ENGINE_ACTIVATION;
    keep_stretch(s, 0, count - moved, memory);
    keep_stretch(s->next, count - moved, moved, memory);
    return (double)moved / (double)count;
}
