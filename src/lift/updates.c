#include "lift/updates.h"

lift_updates lift_find_updates(lifter *l, lift_contents *values) {
    const bir_program *program = l->program;
    lift_updates updates = {GRAPH_NEW(&l->context, bool, program->tensors.count),
                            graph_map_new(&l->context), NULL, values};
    graph_map *stored = graph_map_new(&l->context);
    VEC_FOREACH (instr, &program->instrs) {
        const bir_operand *out = bir_outs(program, instr);
        if (bir_class_of(instr) != BIR_IS_DMA || !instr->out_count ||
            !bir_is_in(program, out, BIR_DRAM))
            continue;
        uint32_t *seen = graph_map_slot(stored, out->tensor, &out->offset, sizeof out->offset);
        updates.is_held[out->tensor] |= *seen != GRAPH_NONE;
        *seen = 0;
    }
    return updates;
}

static uint32_t *number_of(const lift_updates *updates, const lift_access *access) {
    int64_t key[1 + 2 * BIR_MAX_RANK] = {access->column};
    for (int d = 0; d < access->rank; d++) {
        key[1 + 2 * d] = access->dims[d].step;
        key[2 + 2 * d] = access->dims[d].count;
    }
    return graph_map_slot(updates->numbers, access->tensor, key, sizeof key);
}

const lift_value *lift_held_value(const lift_updates *updates, const lift_access *access) {
    uint32_t number = *number_of(updates, access);
    return number == GRAPH_NONE ? NULL : updates->values->items[number].value;
}

void lift_hold(lifter *l, lift_updates *updates, const lift_access *access,
               const lift_value *value) {
    uint32_t *number = number_of(updates, access);
    if (*number == GRAPH_NONE) {
        size_t count = updates->values->count;
        *number = (uint32_t)count;
        GRAPH_PUSH(&l->context, updates->accesses, count, *access);
        if (!VEC_RESIZE(updates->values, count))
            lift_fail(l, "out of memory");
    }
    lift_value **held = &updates->values->items[*number].value, *kept = lift_keep(l, value);
    free(*held);
    *held = kept;
}
