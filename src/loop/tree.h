/* A loop program as a tree of statements, for editing.
 *
 *     root
 *       function            a block that no instruction owns
 *         instruction
 *         loop              its name and range are those of its block in the program
 *           instruction
 *
 * loop/edit.h makes the tree, lends it to an editor, and writes it back. Meanwhile the program's
 * tensors and tables are live and may be added to, as in bir/build.h, but its instructions are
 * stale, and the numbers of its blocks say nothing of their nesting. Nothing here fails: when
 * memory runs out, the edit ends at once. So an editor keeps all that it needs in the tree's
 * memory. */
#ifndef TRNTUNE_LOOP_TREE_H
#define TRNTUNE_LOOP_TREE_H

#include "base/scratch.h"
#include "bir/program.h"

typedef struct loop_node {
    struct loop_node *parent, *previous, *next;
    struct loop_node *first, *last; /* of its body */
    uint32_t block;                 /* of a function or a loop; else BIR_NONE */
    uint32_t origin;                /* the instruction that it was made from, or BIR_NONE */
    bir_instr instr;
    bir_operand *operands;                /* the outs, the ins and the indices */
    uint32_t mark;                        /* for one analysis at a time */
    const struct loop_known_scope *known; /* loop_scope's last answer */
} loop_node;

/* How far edits have changed the values, from the least. */
typedef enum loop_accuracy {
    LOOP_EXACT,
    LOOP_ROUNDS_OTHERWISE, /* sums in another order, or an equivalent formula */
    LOOP_NARROWER          /* arithmetic in a narrower type */
} loop_accuracy;

typedef struct loop_tree {
    bir_program *program;
    scratch_arena memory;
    loop_node root;
    VEC(uint32_t) tensor_numbers; /* see loop_number_tensors */
    loop_accuracy accuracy;
} loop_tree;

static inline void loop_note_accuracy(loop_tree *tree, loop_accuracy accuracy) {
    if (accuracy > tree->accuracy)
        tree->accuracy = accuracy;
}

static inline bool loop_is_declaration(const loop_node *node) {
    return node->instr.opcode == BIR_OP_DECLARE;
}

/* Whether it has a body: the root does not count. */
static inline bool loop_is_body(const loop_node *node) {
    return node->block != BIR_NONE;
}

static inline bool loop_is_work(const loop_node *node) {
    return node->parent && !loop_is_body(node) && !loop_is_declaration(node);
}

static inline const bir_attrs *loop_attrs(const loop_tree *tree, const loop_node *node) {
    return bir_attrs_of(tree->program, &node->instr);
}

static inline bir_operand *loop_ins(const loop_node *node) {
    return node->operands + node->instr.out_count;
}

/* Whether it is a loop that counts through its range. */
static inline bool loop_is_counted(const loop_node *node) {
    return node && node->instr.opcode == BIR_OP_LOOP;
}

/* The counted loop that is all of a loop's body, and has no predicate; or NULL. */
static inline loop_node *loop_only_inner(const loop_node *loop) {
    loop_node *inner = loop->first;
    return loop_is_counted(inner) && !inner->next && !inner->instr.predicate ? inner : NULL;
}

/* The pointer lasts until a loop is added. */
static inline bir_block *loop_block(const loop_tree *tree, const loop_node *loop) {
    return &tree->program->blocks.items[loop->block];
}

/* The node after `node` in program order, or NULL at the end of `top`. */
loop_node *loop_following(const loop_node *node, const loop_node *top);

/* `top` and all that it holds, and all that it holds. The tree must keep its shape meanwhile. */
#define LOOP_FOREACH(node, top) \
    for (loop_node *node = (top); (node); (node) = loop_following(node, top))
#define LOOP_FOREACH_INSIDE(node, top) \
    for (loop_node *node = (top)->first; (node); (node) = loop_following(node, top))

#define LOOP_FOREACH_OPERAND(operand, node)       \
    for (bir_operand *operand = (node)->operands; \
         (operand) < (node)->operands + bir_operand_count(&(node)->instr); (operand)++)

static inline bool loop_writes(const loop_node *node, const bir_operand *operand) {
    return operand < node->operands + node->instr.out_count;
}

/* Whether `node` is `top` or lies inside it. */
bool loop_holds(const loop_node *top, const loop_node *node);

/* The statement of `body` that holds `node`, or NULL. */
loop_node *loop_statement_in(const loop_node *body, const loop_node *node);

/* The innermost loop or function around both. */
loop_node *loop_common_body(const loop_node *a, const loop_node *b);

/* Of two statements of one body. */
bool loop_precedes(const loop_node *a, const loop_node *b);

/* Whether an instruction in `top` names the tensor: anywhere, or as a result. A Declare does not
 * count. */
bool loop_touches(const loop_node *top, uint32_t tensor);
bool loop_overwrites(const loop_node *top, uint32_t tensor);

/* The trip count of a loop whose bounds are constants; else -1. */
int64_t loop_trips(const loop_tree *tree, const loop_node *loop);

/* New nodes, which have no place yet. The loop runs over range(trips). */
loop_node *loop_new_instr(loop_tree *tree, bir_instr instr, const bir_operand *operands);
loop_node *loop_new_loop(loop_tree *tree, uint32_t name, bir_expr trips, uint32_t source);

/* An empty loop with the name, range, predicate and source of `loop`, and an index of its own. */
loop_node *loop_new_twin(loop_tree *tree, const loop_node *loop);

/* Makes a loop run over range(trips). Its body is left as it is. */
void loop_set_trips(loop_tree *tree, const loop_node *loop, bir_expr trips);

/* Each first takes `node` from its place, if it has one. */
void loop_remove(loop_node *node);
void loop_move_before(loop_node *node, loop_node *neighbour);
void loop_move_after(loop_node *node, loop_node *neighbour);
void loop_move_to_front(loop_node *node, loop_node *parent);
void loop_move_into(loop_node *node, loop_node *parent); /* to the end of its body */

/* Moves all that `from` holds to the end of `to`. */
void loop_move_body(loop_node *from, loop_node *to);

/* Numbers the tensors that `top` touches from 0, in `tensor_numbers`, and returns how many there
 * are. So a table of them costs what `top` does, whatever the size of the program. */
size_t loop_number_tensors(loop_tree *tree, loop_node *top);

#endif
