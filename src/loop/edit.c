/* From a program to its tree, and back. */
#include "loop/edit.h"

#include "bir/build.h"
#include "loop/substitute.h"

static void read_block(loop_tree *tree, loop_node *parent, uint32_t block) {
    const bir_program *program = tree->program;
    parent->block = block;
    for (uint32_t at = program->blocks.items[block].first; at < program->blocks.items[block].end;) {
        const bir_instr *instr = &program->instrs.items[at];
        loop_node *node = loop_new_instr(tree, *instr, bir_outs(program, instr));
        node->origin = at++;
        loop_move_into(node, parent);
        if (bir_class_of(instr) == BIR_IS_LOOP) {
            read_block(tree, node, bir_attrs_of(program, instr)->body);
            at = MAX(at, loop_block(tree, node)->end);
        }
    }
}

static void read_tree(loop_tree *tree) {
    for (uint32_t block = 0; block < tree->program->blocks.count; block++) {
        if (tree->program->blocks.items[block].owner != BIR_NONE)
            continue;
        loop_node *function = loop_new_instr(tree, (bir_instr){0}, NULL);
        loop_move_into(function, &tree->root);
        read_block(tree, function, block);
    }
}

typedef struct tree_writer {
    bir_program *program;
    bir_program *old;  /* the instructions, blocks, patterns and expressions as they were */
    bir_expr *indices; /* by old block, while it is open */
    uint32_t *latest;  /* by old instruction: its last copy, plus one */
} tree_writer;

static bir_expr renumbered(void *context, bir_expr expr) {
    const tree_writer *w = context;
    const bir_expr_node *node = bir_expr_at(w->old, expr);
    if (node->op == BIR_EXPR_CONST)
        return bir_expr_const(w->program, node->value);
    if (node->op == BIR_EXPR_RUNTIME)
        return bir_expr_runtime(w->program);
    if (node->op == BIR_EXPR_INDEX)
        return w->indices[node->value] ? w->indices[node->value]
                                       : bir_fail(w->program, "an index is used outside its loop");
    bir_expr left = renumbered(context, node->left);
    return bir_expr_binary(w->program, node->op, left, renumbered(context, node->right));
}

static uint32_t write_instr(tree_writer *w, loop_node *node) {
    loop_map_instr(w->old, w->program, node, renumbered, w);
    if (node->block != BIR_NONE) {
        bir_attrs attrs = *bir_attrs_of(w->program, &node->instr);
        attrs.body = (uint32_t)w->program->blocks.count;
        node->instr.attrs = bir_add_attrs(w->program, &attrs);
    }
    uint32_t id = bir_add_instr(w->program, node->instr, node->operands);
    for (uint32_t i = 0; i < node->instr.edge_count; i++) {
        bir_edge edge = bir_edges(w->old, &node->instr)[i];
        if (w->latest[edge.producer])
            bir_add_edge(w->program, w->latest[edge.producer] - 1, edge.kind);
    }
    if (node->origin != BIR_NONE)
        w->latest[node->origin] = id + 1;
    return id;
}

static void write_block(tree_writer *w, const loop_node *parent, uint32_t owner,
                        uint32_t function) {
    bir_block block = w->old->blocks.items[parent->block];
    uint32_t id = bir_begin_block(w->program, block.name, owner);
    if (w->program->failure)
        return;
    block.function = function;
    block.owner = owner;
    block.first = (uint32_t)w->program->instrs.count;
    block.lower = renumbered(w, block.lower);
    block.upper = renumbered(w, block.upper);
    w->program->blocks.items[id] = block;
    w->indices[parent->block] = owner == BIR_NONE ? 0 : bir_expr_index(w->program, id);
    for (loop_node *node = parent->first; node && !w->program->failure; node = node->next) {
        uint32_t instr = write_instr(w, node);
        if (node->block != BIR_NONE)
            write_block(w, node, instr, function);
    }
    w->indices[parent->block] = 0;
    bir_end_block(w->program);
}

#define SWAP(field)                                   \
    do {                                              \
        __typeof__(old->field) kept = program->field; \
        program->field = old->field;                  \
        old->field = kept;                            \
    } while (0)

/* `old` starts empty. The program gets fresh tables, so that no stale index stays behind. */
static void write_tree(loop_tree *tree, bir_program *old) {
    bir_program *program = tree->program;
    tree_writer w = {program, old, SCRATCH_NEW(&tree->memory, bir_expr, program->blocks.count),
                     SCRATCH_NEW(&tree->memory, uint32_t, program->instrs.count)};
    SWAP(blocks);
    SWAP(instrs);
    SWAP(operands);
    SWAP(edges);
    SWAP(patterns);
    SWAP(exprs);
    for (const loop_node *function = tree->root.first; function; function = function->next)
        write_block(&w, function, BIR_NONE, old->blocks.items[function->block].function);
}

static bool edit_guarded(loop_tree *tree, bir_program *old, loop_editor *editor, void *context) {
    if (GUARD_TRIPPED(tree->memory.guard))
        return false;
    read_tree(tree);
    editor(tree, context);
    if (old && !tree->program->failure)
        write_tree(tree, old);
    return true;
}

static bool lend(bir_program *program, bir_program *old, loop_editor *editor, void *context,
                 trn_error *error) {
    error_guard guard = {.error = error};
    loop_tree tree = {.program = program, .memory.guard = &guard, .root.block = BIR_NONE};
    bool done = edit_guarded(&tree, old, editor, context);
    scratch_free(&tree.memory);
    VEC_FREE(&tree.tensor_numbers);
    return done && bir_built(program, error);
}

bool loop_edit(bir_program *program, loop_editor *editor, void *context, trn_error *error) {
    bir_program *old = bir_program_new(program->target);
    bool ok = old ? lend(program, old, editor, context, error) : error_no_memory(error);
    bir_program_free(old);
    return ok;
}

bool loop_inspect(const bir_program *program, loop_editor *reader, void *context,
                  trn_error *error) {
    bir_program *copy = bir_program_clone(program);
    bool ok = copy ? lend(copy, NULL, reader, context, error) : error_no_memory(error);
    bir_program_free(copy);
    return ok;
}
