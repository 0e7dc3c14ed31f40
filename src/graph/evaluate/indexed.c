#include "base/numeric.h"
#include "graph/evaluate/operators.h"

#include <math.h>

static int64_t clamp_start(double start, int64_t most) {
    return (int64_t)fmin(fmax(start, 0), (double)most);
}

/* Copies into the result what it wants of operand `which`, moved by `shifts`. */
static void copy_shifted(evaluation *e, graph_id id, uint32_t which, const int64_t *shifts) {
    const view *operand = values_of_operand(e, id, which);
    view layer = *operand;
    for (int d = 0; d < layer.rank; d++) {
        layer.axes[d] = values_new_axis(e, e->g->nodes[id].shape.dims[d]);
        for (int64_t i = 0, source = shifts[d]; i < layer.axes[d].count; i++, source++) {
            bool is_inside = source >= 0 && source < operand->axes[d].count;
            layer.axes[d].offsets[i] = is_inside ? operand->axes[d].offsets[source] : VIEW_GAP;
        }
    }
    layer = values_wanted(e, id, &layer);
    view_gather(&layer, 0, view_count(&layer), e->values[id].memory);
}

static void slice_dynamically(evaluation *e, graph_id id, bool updates) {
    const graph_node *node = &e->g->nodes[id];
    const graph_shape *whole = &graph_operand(e->g, node, 0)->shape;
    const graph_shape *part = updates ? &graph_operand(e->g, node, 1)->shape : &node->shape;
    int64_t shifts[GRAPH_MAX_RANK] = {0};
    if (updates)
        copy_shifted(e, id, 0, shifts);
    for (int d = 0; d < whole->rank; d++) {
        const view *scalar = values_of_operand(e, id, 1 + updates + (uint32_t)d);
        double start = graph_element_number(scalar->type, *values_read(e, scalar));
        shifts[d] = (updates ? -1 : 1) * clamp_start(start, whole->dims[d] - part->dims[d]);
    }
    copy_shifted(e, id, updates, shifts);
}

/* The windows of a gather's result or a scatter's updates, and the array that they lie in. */
typedef struct windows {
    const graph_indexing *indexing;
    const graph_shape *shape, *array;
    const graph_element *indices;
    graph_type index_type;
    bool clamps;
} windows;

/* The offset in `array` of the window's element at `index`; negative if there is none. */
static int64_t locate(const windows *w, const int64_t *index, const view *array) {
    const graph_indexing *indexing = w->indexing;
    int64_t place[GRAPH_MAX_RANK] = {0}, vector = 0, offset = 0;
    for (int d = 0, theirs = 0; d < w->shape->rank; d++) {
        while (graph_dims_contain(&indexing->collapsed_dims, theirs))
            theirs++;
        if (graph_dims_contain(&indexing->window_dims, d))
            place[theirs++] = index[d];
        else
            vector = vector * w->shape->dims[d] + index[d];
    }
    for (int entry = 0; entry < indexing->index_map.count; entry++) {
        int64_t d = indexing->index_map.at[entry];
        double start = graph_element_number(w->index_type,
                                            w->indices[vector * indexing->index_map.count + entry]);
        int64_t clamped = clamp_start(start, w->array->dims[d] - indexing->slice_sizes.at[d]);
        if (!w->clamps && (double)clamped != start)
            return VIEW_GAP;
        place[d] += clamped;
    }
    for (int d = 0; d < array->rank; d++)
        offset += array->axes[d].offsets[place[d]];
    return offset;
}

static bool advance(const graph_shape *shape, int64_t *index) {
    for (int d = shape->rank - 1; d >= 0; d--) {
        if (++index[d] < shape->dims[d])
            return true;
        index[d] = 0;
    }
    return false;
}

static int64_t offset_at(const view *v, const int64_t *index) {
    int64_t offset = 0;
    for (int d = 0; d < v->rank; d++)
        offset += v->axes[d].offsets[index[d]];
    return offset;
}

static void gather(evaluation *e, graph_id id, const windows *w) {
    const view *array = values_of_operand(e, id, 0), *result = &e->values[id].elements;
    int64_t index[GRAPH_MAX_RANK] = {0}, size = graph_type_bytes(array->type);
    do {
        int64_t to = offset_at(result, index);
        if (to >= 0)
            memcpy(result->data + to * size, array->data + locate(w, index, array) * size,
                   (size_t)size);
    } while (advance(w->shape, index));
}

/* Through each window before the next, which decides the winner where they overlap. */
static bool advance_by_windows(const windows *w, int64_t *index) {
    for (int within = 1; within >= 0; within--) {
        for (int d = w->shape->rank - 1; d >= 0; d--) {
            if (graph_dims_contain(&w->indexing->window_dims, d) != within)
                continue;
            if (++index[d] < w->shape->dims[d])
                return true;
            index[d] = 0;
        }
    }
    return false;
}

/* As in a reduction, what is combined is rounded once. */
static void scatter(evaluation *e, graph_id id, const windows *w) {
    const view *updates = values_of_operand(e, id, 2), *result = &e->values[id].elements;
    graph_opcode combiner = e->g->nodes[id].combiner;
    graph_type type = result->type;
    int64_t index[GRAPH_MAX_RANK] = {0}, size = graph_type_bytes(type);
    copy_shifted(e, id, 0, index);
    view wanted = values_wanted(e, id, result);
    graph_element *totals = combiner == GRAPH_PARAMETER ? NULL : values_read(e, &wanted);
    do {
        int64_t to = locate(w, index, result);
        const char *update = updates->data + offset_at(updates, index) * size;
        if (to >= 0 && !totals) {
            memcpy(result->data + to * size, update, (size_t)size);
        } else if (to >= 0) {
            graph_element term;
            view_decode(type, update, 1, &term);
            totals[to] = graph_combine(combiner, type, totals[to], term);
        }
    } while (advance_by_windows(w, index));
    if (totals)
        view_encode(type, totals, view_count(&wanted), result->data);
}

void evaluate_indexed(evaluation *e, graph_id id) {
    const graph_node *node = &e->g->nodes[id];
    values_allocate(e, id, NULL);
    if (node->opcode == GRAPH_DYNAMIC_SLICE || node->opcode == GRAPH_DYNAMIC_UPDATE_SLICE) {
        slice_dynamically(e, id, node->opcode == GRAPH_DYNAMIC_UPDATE_SLICE);
        return;
    }
    bool gathers = node->opcode == GRAPH_GATHER;
    windows w = {.indexing = node->indexing,
                 .shape = gathers ? &node->shape : &graph_operand(e->g, node, 2)->shape,
                 .array = &graph_operand(e->g, node, 0)->shape,
                 .indices = values_read(e, values_of_operand(e, id, 1)),
                 .index_type = graph_operand(e->g, node, 1)->shape.type,
                 .clamps = gathers};
    (gathers ? gather : scatter)(e, id, &w);
}
