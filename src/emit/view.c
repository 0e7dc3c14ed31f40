/* Finds the views of NKI that pick the elements of an access: a subscript, and where that is not
 * enough a reshape and a permutation before it, and broadcasts after it. */
#include "emit/view.h"

#include "base/numeric.h"
#include "loop/bounds.h"

#include <string.h>

enum { MAX_VIEW_RANK = 5 }; /* NKI's */

typedef struct {
    emit_writer *w;
    emit_view *view;
    int next; /* the first dimension that no dim of the pattern has taken */
} slicing;

static int64_t stride_of(const slicing *s, int dimension) {
    int64_t stride = 1;
    for (int d = dimension + 1; d < s->view->shape.rank; d++)
        stride *= s->view->shape.sizes[d];
    return stride;
}

bool emit_cut(emit_shape *shape, int first, int64_t stride) {
    int d = shape->rank - 1;
    for (; d >= first && stride % shape->sizes[d] == 0; d--)
        stride /= shape->sizes[d];
    if (d < first || stride == 1 || shape->sizes[d] % stride != 0 || shape->rank >= MAX_VIEW_RANK)
        return false;
    memmove(&shape->sizes[d + 1], &shape->sizes[d], (size_t)(shape->rank++ - d) * sizeof(int64_t));
    shape->sizes[d] /= stride;
    shape->sizes[d + 1] = stride;
    return true;
}

/* Where a dim ends and the next begins matters to these instructions. */
static bool needs_exact_dims(const bir_program *program, const bir_instr *instr) {
    return bir_class_of(instr) == BIR_IS_MATMUL || instr->opcode == BIR_OP_TENSOR_REDUCE ||
           bir_attrs_of(program, instr)->dma_mode == BIR_DMA_TRANSPOSE ||
           bir_class_of(instr) == BIR_IS_COLLECTIVE;
}

static emit_subscript first_elements(emit_writer *w, int64_t count) {
    return (emit_subscript){&linear_zero, linear_constant(&w->working, count), 1};
}

/* With `may_split`, a dim that runs over several whole dimensions takes them all. */
static bool take_dim(slicing *s, const bir_dim *dim, bool may_split) {
    const int64_t *sizes = s->view->shape.sizes;
    const linear *count = emit_count_of(s->w, dim);
    bool is_single = linear_is(count, 1);
    int last = s->next, rank = s->view->shape.rank;
    while (!is_single && last < rank && (dim->step < stride_of(s, last) || sizes[last] == 1))
        last++;
    if (last >= rank || (!is_single && dim->step % stride_of(s, last) != 0))
        return false;
    int64_t step = is_single ? 1 : dim->step / stride_of(s, last);
    int first = last;
    for (; may_split && step == 1 && !count->count && count->constant > sizes[first]; first--) {
        if (first == s->next || count->constant % sizes[first] != 0)
            return false;
        s->view->parts[first] = first_elements(s->w, sizes[first]);
        count = linear_constant(&s->w->working, count->constant / sizes[first]);
    }
    s->view->parts[first] = (emit_subscript){&linear_zero, count, step};
    s->next = last + 1;
    return true;
}

/* Hands each term of the offset to the dimensions, as a number is split into digits. */
static void split_offset(slicing *s, const linear *rest) {
    scratch_arena *memory = &s->w->working;
    for (int d = 0; d < s->view->shape.rank; d++) {
        int64_t stride = stride_of(s, d);
        const linear *digit = linear_constant(memory, rest->constant / stride);
        LINEAR_FOREACH (term, rest)
            digit = linear_add(memory, digit, linear_term(memory, 1, term->atom),
                               term->factor / stride);
        s->view->parts[d].start = digit;
        rest = linear_add(memory, rest, digit, -stride);
    }
}

const linear *emit_last_index(emit_writer *w, const emit_subscript *part) {
    const linear *end = linear_add(&w->working, part->start, part->count, part->step);
    return linear_plus(&w->working, end, -part->step);
}

/* The index of a loop that runs once is left out, or it might land in any dimension. */
static const linear *moving_offset(emit_writer *w, const emit_use *use) {
    const linear *all = emit_offset_of(w, use, NULL), *offset = all;
    LINEAR_FOREACH (part, all) {
        const linear *term = linear_term(&w->working, part->factor, part->atom);
        if (linear_greatest(&w->working, term) == 0 && linear_least(&w->working, term) == 0)
            offset = linear_add(&w->working, offset, term, -1);
    }
    return offset;
}

/* Once the dims are taken: places the subscripts, and checks that they stay inside the shape. */
static bool place(slicing *s, const emit_use *use) {
    scratch_arena *memory = &s->w->working;
    split_offset(s, moving_offset(s->w, use));
    for (int d = 0; d < s->view->shape.rank; d++) {
        const emit_subscript *part = &s->view->parts[d];
        const linear *room = linear_times(memory, emit_last_index(s->w, part), -1);
        if (!emit_is_within(s->w, use->instr, part->start, 0, INT64_MAX) ||
            !emit_is_within(s->w, use->instr, room, 1 - s->view->shape.sizes[d], INT64_MAX))
            return false;
    }
    return true;
}

static slicing begin(emit_writer *w, const emit_shape *shape, emit_view *view) {
    *view = (emit_view){.shape = *shape};
    for (int d = 0; d < shape->rank; d++) {
        view->order[d] = d;
        view->parts[d] = (emit_subscript){&linear_zero, &linear_zero, 0};
    }
    return (slicing){.w = w, .view = view};
}

static bool is_on_chip(const emit_writer *w, const emit_use *use) {
    return bir_tensor_of(w->program, use->operand)->space != BIR_DRAM;
}

static bool by_subscript(emit_writer *w, const emit_shape *shape, const emit_use *use,
                         emit_view *view) {
    const bir_pattern *pattern = bir_pattern_of(w->program, use->operand);
    bool may_split = is_on_chip(w, use) && !needs_exact_dims(w->program, use->instr);
    slicing s = begin(w, shape, view);
    for (int d = 0; d < pattern->rank; d++)
        if (!take_dim(&s, &pattern->dims[d], may_split && d > 0))
            return false;
    return place(&s, use);
}

/* The dims of a pattern that move through the tensor. The others are broadcasts. */
typedef struct {
    int count;
    const bir_dim *by_step[BIR_MAX_RANK]; /* the longest step first */
    unsigned others;
} moving_dims;

static moving_dims moving_dims_of(const bir_pattern *pattern, int fixed) {
    moving_dims moving = {0};
    for (int d = 0; d < pattern->rank; d++) {
        const bir_dim *dim = &pattern->dims[d];
        if (d >= fixed && (dim->step == 0 || dim->count == 1)) {
            moving.others |= 1U << d;
            continue;
        }
        int at = moving.count++;
        for (; at > fixed && moving.by_step[at - 1]->step < dim->step; at--)
            moving.by_step[at] = moving.by_step[at - 1];
        moving.by_step[at] = dim;
    }
    return moving;
}

static bool by_permuting(emit_writer *w, const emit_shape *shape, const emit_use *use,
                         const moving_dims *moving, emit_view *view) {
    slicing s = begin(w, shape, view);
    int taken[BIR_MAX_RANK];
    for (int i = 0; i < moving->count; i++) {
        if (!take_dim(&s, moving->by_step[i], false))
            return false;
        taken[i] = s.next - 1;
    }
    for (int i = 0; i < moving->count; i++) {
        int earlier = 0; /* in the pattern */
        for (int j = 0; j < moving->count; j++)
            earlier += moving->by_step[j] < moving->by_step[i];
        view->order[taken[earlier]] = taken[i];
    }
    view->added = view->broadcast = moving->others;
    if (moving->count == is_on_chip(w, use)) { /* a subscript must leave a dimension to broadcast */
        view->parts[shape->rank - 1] = first_elements(w, 1);
        view->added &= ~(1U << (bir_pattern_of(w->program, use->operand)->rank - 1));
    }
    return place(&s, use);
}

/* With a dimension for each dim that moves, as far as the sizes divide. */
static emit_shape cut_for(emit_shape shape, int fixed, const moving_dims *moving) {
    for (int i = fixed; i + 1 < moving->count; i++)
        emit_cut(&shape, fixed, moving->by_step[i]->step);
    return shape;
}

static emit_shape flattened(emit_shape shape, int fixed) {
    for (; shape.rank > fixed + 1; shape.rank--)
        shape.sizes[shape.rank - 2] *= shape.sizes[shape.rank - 1];
    return shape;
}

bool emit_find_view(emit_writer *w, const emit_shape *shape, const emit_use *use, emit_view *view) {
    const bir_pattern *pattern = bir_pattern_of(w->program, use->operand);
    bir_dtype stored = bir_tensor_of(w->program, use->operand)->dtype;
    if (pattern->index_kind != BIR_INDEX_NONE ||
        bir_dtypes[use->operand->dtype].bytes != bir_dtypes[stored].bytes)
        return false;
    if (by_subscript(w, shape, use, view))
        return true;
    int fixed = is_on_chip(w, use); /* no view changes a tile's partitions */
    moving_dims moving = moving_dims_of(pattern, fixed);
    if (use->operand->dtype != stored || pattern->rank <= fixed)
        return false;
    emit_shape shapes[] = {*shape, cut_for(*shape, fixed, &moving),
                           cut_for(flattened(*shape, fixed), fixed, &moving)};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        if (by_permuting(w, &shapes[i], use, &moving, view))
            return true;
    return false;
}
