/* Does `factor` iterations of a loop at once, each in partitions of its own. */
#include "loop/bounds.h"
#include "loop/kinds.h"
#include "loop/rewrites/jam.h"
#include "loop/rewrites/words.h"

#include <inttypes.h>

/* The most partitions that the loop's elementwise work uses; or else the fewest of its matmuls. */
static int64_t height_of(const loop_tree *tree, const loop_node *loop) {
    int64_t computed = 0, least = TARGET_PARTITIONS;
    LOOP_FOREACH_INSIDE (node, loop) {
        loop_kind kind = loop_kind_of(tree, node);
        LOOP_FOREACH_OPERAND (operand, node) {
            int64_t rows = bir_pattern_of(tree->program, operand)->partitions;
            if (kind == LOOP_OTHER || operand->kind != BIR_ACCESS)
                continue;
            if (kind == LOOP_ELEMENTWISE || kind == LOOP_SCAN || kind == LOOP_REDUCTION)
                computed = MAX(computed, rows);
            else if (!bir_is_in(tree->program, operand, BIR_DRAM))
                least = MIN(least, rows);
        }
    }
    return MAX(computed && computed < TARGET_PARTITIONS ? computed : least, 1);
}

static bool keeps_to_bands(loop_tree *tree, const loop_view *view, int64_t height) {
    const linear *rows = view->dims[0].count;
    if (view->row->count || view->row->constant % height || view->dims[0].step != 1)
        return false;
    loop_view other;
    bir_operand *far_end = view->node->operands + loop_view_writes(view);
    return rows->high <= height ||
           (loop_kind_of(tree, view->node) == LOOP_TRANSFER && rows->count == 0 &&
            bir_is_in(tree->program, far_end, BIR_DRAM) &&
            loop_view_of(tree, view->node, far_end, &other) &&
            linear_equal(other.dims[0].count, rows));
}

static void transfer_by_bands(loop_tree *tree, const loop_view *view, const uint32_t *bands,
                              int64_t height) {
    scratch_arena *memory = &tree->memory;
    loop_node *node = view->node;
    bool loads = loop_view_writes(view);
    loop_view whole;
    loop_view_of(tree, node, node->operands + loads, &whole);
    for (int64_t row = 0; row < view->dims[0].count->constant; row += height) {
        loop_view near = *view, far = whole;
        near.tensor = bands[(view->row->constant + row) / height];
        near.row = &linear_zero;
        near.dims[0].count = far.dims[0].count =
            linear_constant(memory, MIN(height, view->dims[0].count->constant - row));
        far.column = linear_plus(memory, far.column, row * far.dims[0].step);
        loop_node *part = loop_new_instr(tree, node->instr, node->operands);
        loop_move_before(part, node);
        part->operands[!loads] = loop_view_operand(tree, &near);
        part->operands[loads] = loop_view_operand(tree, &far);
    }
    loop_remove(node);
}

/* A tile that only its DMAs take whole becomes a tile for each band of partitions. */
static void cut_into_bands(loop_tree *tree, loop_node *declaration, int64_t height) {
    loop_tile tile;
    bir_tensor whole = *loop_tensor(tree, declaration->operands->tensor);
    if (whole.partitions <= height || !loop_tile_of(tree, declaration, &tile))
        return;
    LOOP_FOREACH_VIEW(view, &tile) {
        if (!keeps_to_bands(tree, view, height))
            return;
    }
    uint32_t bands[TARGET_PARTITIONS];
    for (int64_t band = 0; band * height < whole.partitions; band++)
        bands[band] =
            loop_declare_before(tree, declaration,
                                (loop_tile_form){tile.tensor, "_band", whole.space, whole.dtype,
                                                 height, loop_pitch(&whole)});
    LOOP_FOREACH_VIEW(view, &tile) {
        if (view->dims[0].count->high > height) {
            transfer_by_bands(tree, view, bands, height);
            continue;
        }
        view->tensor = bands[view->row->constant / height];
        view->row = &linear_zero;
        loop_view_store(tree, view);
    }
}

static bool feeds_a_matmul(const loop_tile *tile) {
    LOOP_FOREACH_VIEW(view, tile) {
        if (bir_class_of(&view->node->instr) == BIR_IS_MATMUL && !loop_view_writes(view))
            return true;
    }
    return false;
}

/* Whether the iterations' data, as it comes to the tile, lies side by side. */
static bool arrives_side_by_side(loop_tree *tree, const loop_tile *tile) {
    loop_node *writer = tile->views->node;
    loop_kind kind = loop_kind_of(tree, writer);
    loop_view source;
    int64_t rows, columns;
    if (kind == LOOP_OTHER || !writer->instr.in_count ||
        !loop_view_of(tree, writer, loop_ins(writer), &source) ||
        !loop_view_slopes(tree, &source, tile->declaration->parent, &rows, &columns))
        return false;
    if (loop_tensor(tree, source.tensor)->space == BIR_DRAM)
        return feeds_a_matmul(tile) &&
               columns != source.dims[0].step * loop_tensor(tree, tile->tensor)->partitions;
    return kind == LOOP_TRANSPOSE ? rows != 0 : columns != 0;
}

static loop_layout stacked_if_it_fits(loop_tree *tree, const loop_tile *tile) {
    int64_t rows = loop_tensor(tree, tile->tensor)->partitions *
                   loop_most_trips(tree, tile->declaration->parent);
    return rows <= TARGET_PARTITIONS && !arrives_side_by_side(tree, tile) ? LOOP_STACKED
                                                                          : LOOP_INTERLEAVED;
}

/* Where the input came from, if one load of a tensor that never changes made just that. */
static bir_operand origin_of(loop_tree *tree, const loop_view *input) {
    loop_tile tile;
    const loop_view *writer =
        loop_tile_at(tree, input->node, input->operand, &tile) ? loop_tile_writer(&tile) : NULL;
    if (!writer || loop_kind_of(tree, writer->node) != LOOP_TRANSFER ||
        !loop_holds(writer->node->parent, input->node) || writer->node->instr.predicate ||
        !loop_views_equal(tree, writer, input))
        return *input->operand;
    const bir_operand *source = loop_ins(writer->node);
    bool is_same = source->dtype == input->dtype && bir_is_in(tree->program, source, BIR_DRAM) &&
                   !loop_overwrites(&tree->root, source->tensor);
    return is_same ? *source : *input->operand;
}

/* Copies an input that all iterations share into the partitions of each. */
static void replicate(loop_tree *tree, loop_node *loop, const loop_view *input, int64_t height) {
    scratch_arena *memory = &tree->memory;
    bir_operand source = origin_of(tree, input);
    const linear *elements = loop_view_elements(tree, input);
    loop_view copy = *input;
    copy.tensor = loop_declare_before(
        tree, loop,
        (loop_tile_form){input->tensor, "_rows", BIR_SBUF, input->dtype,
                         height * loop_most_trips(tree, loop), linear_greatest(memory, elements)});
    copy.row = linear_times(memory, loop_scope(tree, loop)->index, height);
    copy.column = &linear_zero;
    copy.rank = 2;
    copy.dims[1] = (loop_dim){1, elements};
    loop_view_store(tree, &copy);
    bir_opcode opcode = bir_is_in(tree->program, &source, BIR_DRAM) ? BIR_OP_LOAD : BIR_OP_DMA_COPY;
    loop_node *twin = loop_new_twin(tree, loop);
    loop_move_before(twin, loop);
    loop_move_into(
        loop_add_before(tree, input->node,
                        (loop_operation){opcode, LOOP_NO_ATTRS, 1, {*copy.operand, source}}),
        twin);
    loop_adopt(tree, twin, loop);
    loop_try(tree, &loop_absorb, (loop_request){.node = twin});
}

static void replicate_shared_inputs(loop_tree *tree, loop_node *loop) {
    loop_node *node = loop->first;
    loop_kind kind = loop_kind_of(tree, node);
    loop_view view;
    int64_t height, rows, columns;
    if ((kind != LOOP_ELEMENTWISE && kind != LOOP_SCAN) ||
        !loop_view_of(tree, node, node->operands, &view) ||
        !loop_view_slopes(tree, &view, loop, &height, &columns) || height <= 0 ||
        !linear_is(view.dims[0].count, height))
        return;
    for (int i = 0; i < node->instr.in_count; i++) {
        bir_operand *input = &loop_ins(node)[i];
        if (bir_is_in(tree->program, input, BIR_SBUF) && input->tensor != node->operands->tensor &&
            loop_view_of(tree, node, input, &view) && view.rank == 2 && view.dims[1].step == 1 &&
            loop_view_elements(tree, &view)->count == 0 &&
            loop_view_slopes(tree, &view, loop, &rows, &columns) && !rows && !columns)
            replicate(tree, loop, &view, height);
    }
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    return height_of(tree, at.node) * at.factor > TARGET_PARTITIONS
               ? "its tiles leave too few partitions free"
               : loop_jam_obstacle(tree, at);
}

static void apply(loop_tree *tree, loop_request at) {
    int64_t height = height_of(tree, at.node);
    LOOP_FOREACH_INSIDE (node, at.node) {
        if (loop_is_declaration(node))
            cut_into_bands(tree, node, height);
    }
    for (loop_node *node = at.node->first, *next; node; node = next) {
        next = loop_following(node, at.node);
        if (loop_is_declaration(node) && !loop_touches(node->parent, node->operands->tensor))
            loop_remove(node);
    }
    loop_jam(tree, at,
             &(loop_jamming){LOOP_ALL_THE_WAY, stacked_if_it_fits, replicate_shared_inputs});
}

static void choose(loop_tree *tree, loop_node *node, loop_choices *choices) {
    int64_t room = TARGET_PARTITIONS / height_of(tree, node);
    loop_offer(choices, (loop_request){node, MIN(room, loop_most_trips(tree, node)), 0});
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    buffer_add(text, "Do ");
    loop_write_iterations(tree, at, text);
    buffer_format(text, " at once, in %" PRId64 " partitions and not %" PRId64 ".",
                  height_of(tree, at.node) * at.factor, height_of(tree, at.node));
    return at.node->instr.source;
}

const loop_rewrite loop_stack = {
    .name = "stack", .obstacle = obstacle, .apply = apply, .choose = choose, .describe = describe};
