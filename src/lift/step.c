/* A tensor in HBM stays a leaf of the formulas that read it, also if the kernel wrote it: then it
 * is an array of the graph. That holds as long as each element is written once, which arrays.c
 * tests. */
#include "lift/step.h"

#include "lift/algebra.h"

int64_t lift_columns_of(const lift_access *access) {
    int64_t columns = 1;
    for (int d = 1; d < access->rank; d++)
        columns *= access->dims[d].count;
    return columns;
}

lift_access lift_access_of(lifter *l, const bir_operand *operand) {
    const bir_tensor *tensor = bir_tensor_of(l->program, operand);
    const bir_pattern *pattern = bir_pattern_of(l->program, operand);
    if (operand->dtype != tensor->dtype || pattern->index_kind)
        lift_fail(l, pattern->index_kind ? "it has an index that is known only on the chip"
                                         : "it reads the bits of one type as another");
    lift_access access = {operand->tensor, 0, operand->offset, 1, {pattern->dims[0]}};
    if (tensor->space != BIR_DRAM) {
        int64_t pitch = (int64_t)(tensor->partition_bytes / bir_dtypes[tensor->dtype].bytes);
        access.row = operand->offset / pitch;
        access.column = operand->offset % pitch;
        access.dims[0].step /= pitch;
    }
    for (const bir_dim *dim = pattern->dims + 1; dim < pattern->dims + pattern->rank; dim++) {
        bir_dim *last = &access.dims[access.rank - 1];
        if (access.rank > 1 && last->step == dim->step * dim->count)
            *last = (bir_dim){.step = dim->step, .count = last->count * dim->count};
        else if (dim->count > 1)
            access.dims[access.rank++] = *dim;
    }
    if (access.rank == 1)
        access.dims[access.rank++] = (bir_dim){.step = 1, .count = 1};
    return access;
}

static const lift_value *leaf_of(const lift_step *s, const lift_access *access) {
    lift_term load = {
        .kind = LIFT_LOAD, .code = access->tensor, .dtype = lift_tensor_of(s, access)->dtype};
    return lift_leaf(s->l, load, access->column, access->dims, access->rank);
}

static void store(const lift_step *s, const lift_access *access, const lift_value *value) {
    lift_add_store(s->l, &s->tensors[access->tensor], lift_store(s->l, leaf_of(s, access), value));
}

void lift_release(const lift_step *s, uint32_t tensor) {
    lift_updates *updates = s->updates;
    for (size_t i = 0; updates->is_held[tensor] && i < updates->values->count; i++)
        if (updates->accesses[i].tensor == tensor)
            store(s, &updates->accesses[i], updates->values->items[i].value);
    updates->is_held[tensor] = false;
}

const lift_value *lift_read(const lift_step *s, const lift_access *access, lift_seam *seam) {
    if (lift_tensor_of(s, access)->space != BIR_DRAM)
        return lift_read_tile(s->l, &s->tensors[access->tensor], access, seam);
    const lift_value *held =
        s->updates->is_held[access->tensor] ? lift_held_value(s->updates, access) : NULL;
    if (held)
        return held;
    lift_release(s, access->tensor);
    return leaf_of(s, access);
}

void lift_write(const lift_step *s, const lift_access *access, const lift_value *value) {
    const bir_tensor *tensor = lift_tensor_of(s, access);
    lift_contents *contents = &s->tensors[access->tensor];
    if (tensor->input)
        lift_fail(s->l, "it writes to a parameter");
    value = lift_round(s->l, value, tensor->dtype);
    if (s->updates->is_held[access->tensor])
        lift_hold(s->l, s->updates, access, value);
    else if (tensor->space == BIR_DRAM)
        store(s, access, value);
    else
        lift_write_tile(s->l, contents, access,
                        lift_spread(s->l, value, access->dims[0].count, lift_columns_of(access)));
}
