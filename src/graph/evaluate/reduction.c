/* Reductions, windows, recurrences and top-ks. Floats are combined as doubles, and rounded once. */
#include "base/numeric.h"
#include "graph/evaluate/operators.h"

#include <stdlib.h>

enum { BLOCK = 2048 };

static graph_element identity_of(const graph_node *node) {
    return graph_element_of(node->shape.type, graph_identity(node->combiner, node->shape.type));
}

typedef struct folding {
    const graph_node *node;
    view lines; /* the kept axes, then the reduced ones */
    int64_t line_count, length;
    char *result;
} folding;

static void fold_line(void *context, size_t line, void *scratch) {
    const folding *job = context;
    graph_type type = job->node->shape.type;
    graph_element *numbers = scratch, total = identity_of(job->node);
    for (int64_t done = 0; done < job->length; done += BLOCK) {
        int64_t count = MIN(job->length - done, BLOCK);
        view_read(&job->lines, (int64_t)line * job->length + done, count, numbers);
        for (int64_t i = 0; i < count; i++)
            total = graph_combine(job->node->combiner, type, total, numbers[i]);
    }
    view_encode(type, &total, 1, job->result + line * (size_t)graph_type_bytes(type));
}

static void reduce(evaluation *e, graph_id id) {
    const view *operand = values_of_operand(e, id, 0);
    folding job = {.node = &e->g->nodes[id], .lines = *operand, .line_count = 1};
    for (int d = 0, kept = 0, reduced = job.node->shape.rank; d < operand->rank; d++) {
        if (graph_dims_contain(&job.node->dimensions, d)) {
            job.lines.axes[reduced++] = operand->axes[d];
        } else {
            job.lines.axes[kept] = values_wanted_axis(e, id, kept, &operand->axes[d]);
            job.line_count *= job.lines.axes[kept++].count;
        }
    }
    job.length = view_count(&job.lines) / job.line_count;
    job.result = values_allocate(e, id, NULL);
    values_in_parallel(e, job.line_count, sizeof(graph_element[BLOCK]), fold_line, &job);
}

/* What the node wants of its operand along the dimensions that keep their places. */
static view lines_of(evaluation *e, graph_id id, uint32_t which) {
    view lines = *values_of_operand(e, id, which);
    for (int d = 0; d < lines.rank; d++) {
        if (lines.axes[d].count == e->g->nodes[id].shape.dims[d])
            lines.axes[d] = values_wanted_axis(e, id, d, &lines.axes[d]);
    }
    return lines;
}

/* One line. A window that only grows from one place to the next is a running total. */
static void slide(const graph_node *node, const graph_window *window, const graph_element *from,
                  int64_t size, graph_element *to, int64_t count, int64_t step) {
    bool is_dense =
        window->stride == 1 && window->base_dilation == 1 && window->window_dilation == 1;
    bool grows_up = is_dense && window->pad_low >= count - 1;
    bool grows_down = is_dense && !grows_up && window->pad_high >= count - 1;
    graph_element total = {0};
    for (int64_t done = 0; done < count; done++) {
        int64_t i = grows_down ? count - 1 - done : done, first = 0, end = window->size;
        if (done > 0 && grows_up)
            first = end - 1;
        else if (done > 0 && grows_down)
            end = 1;
        else
            total = identity_of(node);
        for (int64_t tap = first; tap < end; tap++) {
            int64_t source = window_source(window, i, tap, size);
            if (source >= 0)
                total = graph_combine(node->combiner, node->shape.type, total, from[source * step]);
        }
        to[i * step] = total;
    }
}

/* The combiner is associative, so the dimensions are done one at a time. */
static void reduce_window(evaluation *e, graph_id id) {
    static const graph_window none = {1, 1, 0, 0, 1, 1};
    const graph_node *node = &e->g->nodes[id];
    view lines = lines_of(e, id, 0);
    graph_element *numbers = values_read(e, &lines);
    int64_t outer = 1, inner = view_count(&lines);
    for (int d = 0; d < lines.rank; d++) {
        int64_t size = lines.axes[d].count, count = size;
        inner /= size;
        if (memcmp(&node->window[d], &none, sizeof none) != 0) {
            count = node->shape.dims[d];
            graph_element *slid = SCRATCH_NEW(&e->passing, graph_element, outer * count * inner);
            for (int64_t line = 0; line < outer * inner; line++)
                slide(node, &node->window[d], numbers + line / inner * size * inner + line % inner,
                      size, slid + line / inner * count * inner + line % inner, count, inner);
            numbers = slid;
        }
        outer *= count;
    }
    view_encode(node->shape.type, numbers, outer, values_allocate(e, id, NULL));
}

static void recur(evaluation *e, graph_id id) {
    const graph_node *node = &e->g->nodes[id];
    view operands[] = {lines_of(e, id, 0), lines_of(e, id, 1), lines_of(e, id, 2)};
    int64_t length = node->shape.dims[node->shape.rank - 1];
    graph_element *factors = SCRATCH_NEW(&e->passing, graph_element, length);
    graph_element *states = SCRATCH_NEW(&e->passing, graph_element, length);
    const graph_element *initial = values_read(e, &operands[2]);
    char *result = values_allocate(e, id, NULL);
    for (int64_t line = 0; line < view_count(&operands[2]); line++) {
        view_read(&operands[0], line * length, length, factors);
        view_read(&operands[1], line * length, length, states);
        double state = initial[line].real;
        for (int64_t done = 0; done < length; done++) {
            int64_t i = node->is_reversed ? length - 1 - done : done;
            state = states[i].real = (float)(factors[i].real * state + states[i].real);
        }
        view_encode(GRAPH_F32, states, length, result + (size_t)(line * length) * sizeof(float));
    }
}

typedef struct ranked {
    uint64_t key;
    int64_t index;
    graph_element value;
} ranked;

/* Keys are in the order of the values, which for floats is IEEE's total order. */
static uint64_t key_of(graph_type type, graph_element x) {
    const uint64_t sign = UINT64_C(1) << 63;
    if (graph_type_is_float(type))
        return x.whole & sign ? ~x.whole : x.whole | sign;
    return graph_type_is_signed(type) ? x.whole ^ sign : x.whole;
}

static int largest_first(const void *first, const void *second) {
    const ranked *a = first, *b = second;
    return (a->key == b->key ? a->index < b->index : a->key > b->key) ? -1 : 1;
}

static void top_k(evaluation *e, graph_id id) {
    const graph_node *node = &e->g->nodes[id];
    view lines = lines_of(e, id, 0);
    int64_t length = lines.axes[lines.rank - 1].count, k = node->shape.dims[lines.rank - 1];
    int64_t line_count = view_count(&lines) / length;
    graph_element *numbers = values_read(e, &lines);
    ranked *order = SCRATCH_NEW(&e->passing, ranked, length);
    for (int64_t line = 0; line < line_count; line++) {
        for (int64_t i = 0; i < length; i++)
            order[i] = (ranked){key_of(lines.type, numbers[line * length + i]), i,
                                numbers[line * length + i]};
        qsort(order, (size_t)length, sizeof *order, largest_first);
        for (int64_t i = 0; i < k; i++)
            numbers[line * k + i] = node->opcode == GRAPH_TOP_K_VALUES
                                        ? order[i].value
                                        : (graph_element){.whole = (uint64_t)order[i].index};
    }
    view_encode(node->shape.type, numbers, line_count * k, values_allocate(e, id, NULL));
}

void evaluate_reduction(evaluation *e, graph_id id) {
    graph_opcode opcode = e->g->nodes[id].opcode;
    (opcode == GRAPH_REDUCE          ? reduce
     : opcode == GRAPH_REDUCE_WINDOW ? reduce_window
     : opcode == GRAPH_RECURRENCE    ? recur
                                     : top_k)(e, id);
}
