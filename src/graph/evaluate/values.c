#include "graph/evaluate/values.h"

#include "base/numeric.h"

#include <stdlib.h>

void *values_buffer(evaluation *e, graph_type type, int64_t count) {
    return scratch_alloc(&e->passing, (size_t)count, (size_t)graph_type_bytes(type));
}

void values_in_parallel(evaluation *e, int64_t count, size_t scratch_bytes, parallel_task *task,
                        void *context) {
    if (!parallel_for(e->pool, (size_t)count, scratch_bytes, task, context))
        guard_no_memory(e->passing.guard);
}

char *values_allocate(evaluation *e, graph_id id, const graph_dims *order) {
    const graph_shape *shape = &e->g->nodes[id].shape;
    node_value *value = &e->values[id];
    value->owner = id;
    value->elements = (view){.type = shape->type, .rank = shape->rank};
    int64_t stride = 1;
    for (int place = shape->rank - 1; place >= 0; place--) {
        int64_t d = order ? order->at[place] : place, kept = 0;
        int64_t *offsets = SCRATCH_NEW(&e->lasting, int64_t, shape->dims[d]);
        for (int64_t i = 0; i < shape->dims[d]; i++)
            offsets[i] = e->needs[id].wanted[d][i] ? stride * kept++ : VIEW_GAP;
        value->elements.axes[d] = (view_axis){shape->dims[d], offsets};
        stride *= kept;
    }
    if (!(value->memory = calloc((size_t)stride + 1, (size_t)graph_type_bytes(shape->type))))
        guard_no_memory(e->lasting.guard);
    return value->elements.data = value->memory;
}

view_axis values_new_axis(evaluation *e, int64_t count) {
    return (view_axis){count, SCRATCH_NEW(&e->passing, int64_t, count)};
}

view_axis values_wanted_axis(evaluation *e, graph_id id, int dim, const view_axis *axis) {
    view_axis kept = values_new_axis(e, axis->count);
    kept.count = 0;
    for (int64_t i = 0; i < axis->count; i++) {
        if (e->needs[id].wanted[dim][i])
            kept.offsets[kept.count++] = axis->offsets[i];
    }
    return kept;
}

view values_wanted(evaluation *e, graph_id id, const view *elements) {
    view kept = *elements;
    for (int d = 0; d < kept.rank; d++)
        kept.axes[d] = values_wanted_axis(e, id, d, &elements->axes[d]);
    return kept;
}

enum { GATHER_BLOCK = 1 << 16 };

typedef struct gathering {
    const view *from;
    char *dense;
} gathering;

static void gather_block(void *context, size_t block, void *scratch) {
    const gathering *job = context;
    int64_t first = (int64_t)block * GATHER_BLOCK;
    view_gather(job->from, first, MIN(view_count(job->from) - first, GATHER_BLOCK),
                job->dense + first * graph_type_bytes(job->from->type));
    (void)scratch;
}

void *values_gather(evaluation *e, const view *v) {
    gathering job = {v, values_buffer(e, v->type, view_count(v))};
    values_in_parallel(e, ceil_div(view_count(v), GATHER_BLOCK), 0, gather_block, &job);
    return job.dense;
}

graph_element *values_read(evaluation *e, const view *v) {
    graph_element *numbers = SCRATCH_NEW(&e->passing, graph_element, view_count(v));
    view_decode(v->type, values_gather(e, v), view_count(v), numbers);
    return numbers;
}
