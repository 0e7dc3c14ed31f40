#include "kernel/roll/proof.h"

#include "bir/describe.h"
#include "bir/region.h"
#include "kernel/roll/runs.h"
#include "kernel/roll/signature.h"
#include "loop/unroll.h"

typedef struct comparison {
    const bir_program *trace, *again;
    uint32_t *forth, *back; /* by tensor: its counterpart plus one */
} comparison;

static bool is_same_tensor(comparison *c, uint32_t one, uint32_t other) {
    if (c->forth[one] || c->back[other])
        return c->forth[one] == other + 1;
    c->forth[one] = other + 1;
    c->back[other] = one + 1;
    const bir_tensor *a = &c->trace->tensors.items[one], *b = &c->again->tensors.items[other];
    return a->space == b->space && a->dtype == b->dtype && a->input == b->input &&
           a->output == b->output && a->contents == b->contents && a->shared == b->shared &&
           a->pinned == b->pinned && bir_place_of(a) == bir_place_of(b) &&
           a->partitions <= b->partitions && a->partition_bytes <= b->partition_bytes;
}

static bool is_same_operand(comparison *c, const bir_operand *a, const bir_operand *b) {
    if (a->kind != b->kind || a->dtype != b->dtype)
        return false;
    if (a->kind != BIR_ACCESS)
        return a->offset == b->offset; /* the bits of the value */
    const bir_pattern *p = bir_pattern_of(c->trace, a), *q = bir_pattern_of(c->again, b);
    roll_start from = roll_start_of(c->trace, a), to = roll_start_of(c->again, b);
    bool same = is_same_tensor(c, a->tensor, b->tensor) && from.row == to.row &&
                from.column == to.column && p->rank == q->rank && p->index_kind == q->index_kind &&
                p->index_slot == q->index_slot && p->index_step == q->index_step &&
                roll_first_step(c->trace, a) == roll_first_step(c->again, b);
    for (int d = 0; same && d < p->rank; d++)
        same = p->dims[d].count == q->dims[d].count && (!d || p->dims[d].step == q->dims[d].step);
    return same;
}

static bool is_same_instr(comparison *c, uint32_t one, uint32_t other) {
    const bir_instr *a = &c->trace->instrs.items[one], *b = &c->again->instrs.items[other];
    bool same = a->opcode == b->opcode && a->engine == b->engine && a->attrs == b->attrs &&
                a->block == b->block && a->out_count == b->out_count &&
                a->in_count == b->in_count && a->index_count == b->index_count &&
                a->edge_count == b->edge_count;
    for (uint32_t i = 0; same && i < bir_operand_count(a); i++)
        same = is_same_operand(c, &bir_outs(c->trace, a)[i], &bir_outs(c->again, b)[i]);
    return same;
}

static bool compare(comparison *c, trn_error *error) {
    uint32_t next = 0;
    for (uint32_t at = 0; at < c->trace->instrs.count; at++) {
        const bir_instr *instr = &c->trace->instrs.items[at];
        if (!roll_is_mark(instr) &&
            (next == c->again->instrs.count || !is_same_instr(c, at, next++)))
            return bir_error_at(error, c->trace, instr->source,
                                "the loops that trntune made do not give this instruction");
    }
    return next == c->again->instrs.count ||
           error_set(error, "the loops that trntune made give more instructions than the kernel");
}

bool roll_prove(const bir_program *trace, const bir_program *rolled, trn_error *error) {
    bir_program *again = bir_program_clone(rolled);
    comparison c = {.trace = trace};
    bool ok = (again || error_no_memory(error)) && loop_unroll(&again, error);
    if (ok) {
        c.again = again;
        c.forth = calloc(trace->tensors.count + 1, sizeof *c.forth);
        c.back = calloc(again->tensors.count + 1, sizeof *c.back);
        ok = c.forth && c.back ? compare(&c, error) : error_no_memory(error);
    }
    free(c.forth);
    free(c.back);
    bir_program_free(again);
    return ok;
}
