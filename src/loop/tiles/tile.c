/* Gathers the accesses of a tile, and lays them out anew. */
#include "loop/tiles/tile.h"

#include "bir/build.h"
#include "loop/bounds.h"

#include <stdio.h>

loop_node *loop_declaration_of(const loop_node *node, uint32_t tensor) {
    while (node) {
        if (loop_is_declaration(node) && node->operands->tensor == tensor)
            return (loop_node *)node;
        node = node->previous ? node->previous : node->parent;
    }
    return NULL;
}

/* With no room in `tile`, it only counts. */
static bool gather(loop_tree *tree, loop_tile *tile) {
    const loop_node *home = tile->declaration->parent;
    tile->count = 0;
    for (loop_node *node = tile->declaration->next; node; node = loop_following(node, home)) {
        uint32_t count = bir_operand_count(&node->instr);
        for (uint32_t i = 0; i < count; i++) {
            bir_operand *operand = &node->operands[(i + node->instr.out_count) % count];
            if (operand->kind != BIR_ACCESS || operand->tensor != tile->tensor)
                continue;
            if (tile->views && !loop_view_of(tree, node, operand, &tile->views[tile->count]))
                return false;
            tile->count++;
        }
    }
    return true;
}

static bool view_all(loop_tree *tree, loop_node *declaration, loop_tile *tile) {
    *tile = (loop_tile){declaration, declaration->operands->tensor, NULL, 0};
    bir_space space = loop_tensor(tree, tile->tensor)->space;
    if (space != BIR_SBUF && space != BIR_PSUM)
        return false;
    gather(tree, tile);
    tile->views = SCRATCH_NEW(&tree->memory, loop_view, tile->count + 1);
    return gather(tree, tile);
}

bool loop_tile_of(loop_tree *tree, loop_node *declaration, loop_tile *tile) {
    return loop_tensor(tree, declaration->operands->tensor)->blocks <= 1 &&
           view_all(tree, declaration, tile);
}

bool loop_tile_at(loop_tree *tree, const loop_node *node, const bir_operand *operand,
                  loop_tile *tile) {
    loop_node *declaration =
        operand->kind == BIR_ACCESS ? loop_declaration_of(node, operand->tensor) : NULL;
    return declaration && loop_tile_of(tree, declaration, tile);
}

loop_view *loop_tile_writer(const loop_tile *tile) {
    loop_view *writer = NULL;
    LOOP_FOREACH_VIEW(view, tile) {
        if (loop_view_writes(view) && writer)
            return NULL;
        writer = loop_view_writes(view) ? view : writer;
    }
    return writer;
}

void loop_tile_store(loop_tree *tree, const loop_tile *tile, int64_t rows, int64_t columns) {
    bir_tensor *tensor = loop_tensor(tree, tile->tensor);
    tensor->partitions = (uint32_t)rows;
    tensor->partition_bytes = (uint64_t)columns * bir_dtypes[tensor->dtype].bytes;
    tensor->shape = 0;
    *tile->declaration->operands = bir_whole(tree->program, tile->tensor);
    LOOP_FOREACH_VIEW(view, tile)
    loop_view_store(tree, view);
}

void loop_join_blocks(loop_tree *tree, loop_node *declaration) {
    loop_tile tile;
    bir_tensor *tensor = loop_tensor(tree, declaration->operands->tensor);
    if (tensor->blocks <= 1 || !view_all(tree, declaration, &tile))
        return;
    int64_t columns = loop_pitch(tensor) * tensor->blocks;
    LOOP_FOREACH_VIEW(view, &tile) {
        if (!linear_is_at_least(&tree->memory, loop_view_first(tree, view), 0) ||
            !linear_is_at_most(&tree->memory, loop_view_last(tree, view), columns - 1))
            return;
    }
    tensor->blocks = 0;
    loop_tile_store(tree, &tile, tensor->partitions, columns);
}

static bool is_grain(loop_tree *tree, const loop_tile *tile, int64_t size) {
    loop_grouping grouping;
    LOOP_FOREACH_VIEW(view, tile) {
        if (!loop_view_group(tree, view, size, &grouping) || grouping.spans_groups)
            return false;
    }
    return true;
}

int64_t loop_tile_grain(loop_tree *tree, const loop_tile *tile, int64_t least) {
    int64_t width = loop_pitch(loop_tensor(tree, tile->tensor)), grain = width;
    LOOP_FOREACH_VIEW(view, tile) {
        for (int i = 0; i <= view->column->count; i++) {
            int64_t size = i < view->column->count ? llabs(view->column->parts[i].factor)
                                                   : common_divisor(view->column->constant, width);
            if (size >= least && size < grain && width % size == 0 && is_grain(tree, tile, size))
                grain = size;
        }
    }
    return grain;
}

void loop_tile_regroup(loop_tree *tree, const loop_tile *tile, int64_t size, int64_t spacing) {
    LOOP_FOREACH_VIEW(view, tile) {
        loop_grouping grouping;
        loop_view_group(tree, view, size, &grouping);
        view->column = linear_add(&tree->memory, grouping.within, grouping.group, spacing);
        for (loop_dim *dim = view->dims + 1; dim < view->dims + view->rank; dim++) {
            if (size > 0 && dim->step % size == 0 && !linear_is(dim->count, 1))
                dim->step = dim->step / size * spacing;
        }
    }
}

void loop_tile_expand(loop_tree *tree, const loop_tile *tile, loop_layout layout) {
    scratch_arena *memory = &tree->memory;
    loop_node *loop = tile->declaration->parent;
    const bir_tensor *tensor = loop_tensor(tree, tile->tensor);
    const linear *index = loop_scope(tree, loop)->index;
    int64_t trips = MAX(linear_greatest(memory, loop_trip_value(tree, loop)), 1);
    int64_t rows = tensor->partitions, width = loop_pitch(tensor);
    int64_t grain = layout == LOOP_INTERLEAVED ? loop_tile_grain(tree, tile, 1) : width;
    if (grain < width)
        loop_tile_regroup(tree, tile, grain, grain * trips);
    LOOP_FOREACH_VIEW(view, tile) {
        if (layout == LOOP_STACKED)
            view->row = linear_add(memory, view->row, index, rows);
        else
            view->column = linear_add(memory, view->column, index, grain);
    }
    loop_move_before(tile->declaration, loop);
    if (layout == LOOP_STACKED)
        loop_tile_store(tree, tile, rows * trips, width);
    else
        loop_tile_store(tree, tile, rows, width * trips);
}

uint32_t loop_declare_before(loop_tree *tree, loop_node *neighbour, loop_tile_form form) {
    bir_program *program = tree->program;
    const char *stem = bir_string(program, loop_tensor(tree, form.like)->name);
    char name[160];
    snprintf(name, sizeof name, "%.*s%s", (int)MIN(strcspn(stem, "."), 100), stem, form.suffix);
    const loop_node *function = loop_statement_in(&tree->root, neighbour);
    uint32_t id =
        bir_add_tile(program, name, form.space, form.dtype, (uint32_t)form.rows, form.columns);
    loop_tensor(tree, id)->source = neighbour->instr.source;
    loop_tensor(tree, id)->function = loop_block(tree, function)->function;
    bir_operand whole = bir_whole(program, id);
    bir_instr declare = {
        .opcode = BIR_OP_DECLARE, .out_count = 1, .source = neighbour->instr.source};
    loop_move_before(loop_new_instr(tree, declare, &whole), neighbour);
    return id;
}

loop_view loop_temporary(loop_tree *tree, loop_node *neighbour, const loop_view *like,
                         const char *suffix, bir_dtype dtype, const linear *columns) {
    scratch_arena *memory = &tree->memory;
    const linear *rows = like->dims[0].count;
    loop_tile_form form = {like->tensor,
                           suffix,
                           BIR_SBUF,
                           dtype,
                           MAX(linear_greatest(memory, linear_add(memory, like->row, rows, 1)), 1),
                           MAX(linear_greatest(memory, columns), 1)};
    return (loop_view){.tensor = loop_declare_before(tree, neighbour, form),
                       .dtype = dtype,
                       .row = like->row,
                       .column = &linear_zero,
                       .rank = 2,
                       .dims = {{1, rows}, {1, columns}}};
}

void loop_declare_in_time(loop_node *declaration, const loop_node *node) {
    loop_node *statement = loop_statement_in(declaration->parent, node);
    if (statement && loop_precedes(statement, declaration))
        loop_move_before(declaration, statement);
}
