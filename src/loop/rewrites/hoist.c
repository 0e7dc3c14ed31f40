/* Loop-invariant code motion. An inner loop leaves or stays as a whole.
 *
 * Within a loop a tensor is *fixed* if the loop only reads it, or declares it and then builds it
 * with statements that leave. A statement leaves if it does not use the loop's index, and touches
 * only fixed tensors. Both start hopeful, and are struck out until nothing changes. */
#include "bir/build.h"
#include "loop/range.h"
#include "loop/rewrites/rewrite.h"
#include "loop/substitute.h"

typedef struct tensor_state {
    uint32_t declarations;
    uint32_t copy; /* in SBUF, of a PSUM tile that has left; 0 for none */
    bool varies, read_by_stayer;
} tensor_state;

typedef struct hoister {
    loop_tree *tree;
    loop_node *loop;
    tensor_state *tensors;
    size_t tensor_count;
    bool *leaves; /* by statement of the body */
    size_t leaving;
} hoister;

static tensor_state *state_of(const hoister *h, const bir_operand *operand) {
    return &h->tensors[h->tree->tensor_numbers.items[operand->tensor]];
}

static bool is_fixed(const hoister *h, const bir_operand *operand, bool written) {
    if (operand->kind != BIR_ACCESS)
        return operand->kind != BIR_OTHER;
    const bir_tensor *tensor = bir_tensor_of(h->tree->program, operand);
    const tensor_state *state = state_of(h, operand);
    if (state->varies || tensor->allocated)
        return false;
    return !written ||
           (state->declarations == 1 && !state->read_by_stayer && tensor->space != BIR_DRAM);
}

/* Whether running it once does what running it again would. */
static bool is_repeatable(const bir_program *program, const bir_instr *instr) {
    const bir_attrs *attrs = bir_attrs_of(program, instr);
    switch (instr->opcode) {
    case BIR_OP_LOOP:
    case BIR_OP_DECLARE:
    case BIR_OP_LOAD:
    case BIR_OP_DMA_COPY:
    case BIR_OP_MATMULT:
    case BIR_OP_ACTIVATION:
    case BIR_OP_TENSOR_SCALAR_PTR:
    case BIR_OP_TENSOR_TENSOR:
    case BIR_OP_TENSOR_REDUCE:
    case BIR_OP_TENSOR_COPY:
    case BIR_OP_RECIPROCAL:
    case BIR_OP_STREAM_TRANSPOSE:
    case BIR_OP_MEMSET:
    case BIR_OP_IOTA:
    case BIR_OP_TENSOR_SCALAR_AFFINE_SELECT:
        return attrs->acc == BIR_ACC_IDLE && !attrs->keep_order;
    default:
        return false;
    }
}

static bool may_leave(const hoister *h, loop_node *statement) {
    LOOP_FOREACH (node, statement) {
        if (!is_repeatable(h->tree->program, &node->instr) ||
            loop_node_varies(h->tree, node, h->loop))
            return false;
        LOOP_FOREACH_OPERAND (operand, node) {
            if (!is_fixed(h, operand, loop_writes(node, operand)))
                return false;
        }
    }
    return true;
}

/* Returns whether that strikes out a tensor. */
static bool stay(const hoister *h, loop_node *statement) {
    bool changed = false;
    LOOP_FOREACH (node, statement) {
        LOOP_FOREACH_OPERAND (operand, node) {
            if (operand->kind != BIR_ACCESS)
                continue;
            tensor_state *state = state_of(h, operand);
            changed |= loop_writes(node, operand) && !state->varies;
            *(loop_writes(node, operand) ? &state->varies : &state->read_by_stayer) = true;
        }
    }
    return changed;
}

static hoister decide(loop_tree *tree, loop_node *loop) {
    hoister h = {tree, loop, .tensor_count = loop_number_tensors(tree, loop)};
    size_t count = 0;
    h.tensors = SCRATCH_NEW(&tree->memory, tensor_state, h.tensor_count);
    LOOP_FOREACH_INSIDE (node, loop) {
        count += node->parent == loop;
        if (node->instr.opcode == BIR_OP_DECLARE)
            state_of(&h, node->operands)->declarations++;
    }
    h.leaves = SCRATCH_NEW(&tree->memory, bool, count);
    for (bool changed = true; changed;) {
        changed = false;
        h.leaving = 0;
        for (size_t i = 0; i < h.tensor_count; i++)
            h.tensors[i].read_by_stayer = false;
        bool *leaves = h.leaves;
        for (loop_node *statement = loop->first; statement; statement = statement->next) {
            *leaves = may_leave(&h, statement);
            h.leaving += *leaves;
            changed |= !*leaves++ && stay(&h, statement);
        }
    }
    return h;
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    if (loop_fixed_trips(tree->program, loop_block(tree, at.node)) < 2)
        return "the loop may run only once";
    return decide(tree, at.node).leaving ? NULL : "no work is the same in every iteration";
}

/* The eight banks of PSUM are too few to hold a value through a loop, so a tile that has left is
 * copied to SBUF, and read there. */
static void evict(const hoister *h, const loop_node *declare) {
    bir_program *program = h->tree->program;
    const bir_operand *tile = declare->operands;
    if (declare->instr.opcode != BIR_OP_DECLARE || !bir_is_in(program, tile, BIR_PSUM) ||
        !state_of(h, tile)->read_by_stayer)
        return;
    bir_tensor copy = *bir_tensor_of(program, tile);
    copy.space = BIR_SBUF;
    uint32_t tensor = state_of(h, tile)->copy = bir_add_tensor(program, copy);
    bir_operand operands[] = {bir_whole(program, tensor), bir_whole(program, tile->tensor)};
    bir_instr copying = {.opcode = BIR_OP_TENSOR_COPY,
                         .out_count = 1,
                         .in_count = 1,
                         .source = declare->instr.source};
    loop_move_before(loop_new_instr(h->tree, declare->instr, operands), h->loop);
    loop_move_before(loop_new_instr(h->tree, copying, operands), h->loop);
}

static void read_copies(const hoister *h) {
    LOOP_FOREACH_INSIDE (node, h->loop) {
        for (int i = 0; i < node->instr.in_count; i++) {
            bir_operand *in = &node->operands[node->instr.out_count + i];
            if (in->kind == BIR_ACCESS && state_of(h, in)->copy)
                in->tensor = state_of(h, in)->copy;
        }
    }
}

static void apply(loop_tree *tree, loop_request at) {
    hoister h = decide(tree, at.node);
    const bool *leaves = h.leaves;
    const loop_node *left = NULL; /* the first to leave */
    for (loop_node *statement = at.node->first, *next; statement; statement = next) {
        next = statement->next;
        if (*leaves++) {
            loop_move_before(statement, at.node);
            left = left ? left : statement;
        }
    }
    for (size_t i = 0; left && i < h.leaving; i++, left = left->next)
        evict(&h, left);
    read_copies(&h);
}

const loop_rewrite loop_hoist = {.name = "hoist", .obstacle = obstacle, .apply = apply};
