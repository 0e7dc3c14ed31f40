/* NKI's barrier is on one tensor, and is not known to order any other. So each gets its own. */
#include "loop/barriers.h"

#include "bir/build.h"
#include "loop/edit.h"

enum { CORES = 2 };

/* Sets of cores. */
typedef struct usage {
    uint8_t readers, writers;
    uint8_t receivers; /* of a collective's result, which each core waits for by itself */
} usage;

typedef struct inserter {
    loop_tree *tree;
    const loop_phase *phases;
    size_t count;
    loop_node *functions[CORES], *next[CORES]; /* the first statement of the coming phase */
    usage *unsettled, *coming; /* by tensor: since its last barrier; in that phase */
    uint32_t *touched, touched_count;
} inserter;

static void note_accesses(inserter *in, loop_node *statement, int core) {
    LOOP_FOREACH (node, statement) {
        LOOP_FOREACH_OPERAND (operand, node) {
            if (!bir_is_in(in->tree->program, operand, BIR_DRAM))
                continue;
            usage *use = &in->coming[operand->tensor];
            if (!use->readers && !use->writers && !use->receivers)
                in->touched[in->touched_count++] = operand->tensor;
            bool is_collective = bir_class_of(&node->instr) == BIR_IS_COLLECTIVE;
            uint8_t *cores = !loop_writes(node, operand) ? &use->readers
                             : is_collective             ? &use->receivers
                                                         : &use->writers;
            *cores |= 1 << core;
        }
    }
}

static bool differ(uint8_t some, uint8_t others) {
    return (some & 1 && others & 2) || (some & 2 && others & 1);
}

static bool conflict(usage before, usage after) {
    uint8_t writers = after.writers | after.receivers;
    return differ(before.writers, after.readers) ||
           differ(before.readers | before.writers | before.receivers, writers);
}

static void add_barrier(inserter *in, uint32_t tensor, uint32_t source) {
    bir_operand data = bir_whole(in->tree->program, tensor);
    bir_instr instr = {.opcode = BIR_OP_CORE_BARRIER,
                       .engine = ENGINE_POOL,
                       .out_count = 1,
                       .in_count = 1,
                       .source = source};
    for (int core = 0; core < CORES; core++) {
        loop_node *barrier = loop_new_instr(in->tree, instr, (bir_operand[]){data, data});
        if (in->next[core])
            loop_move_before(barrier, in->next[core]);
        else
            loop_move_into(barrier, in->functions[core]);
    }
}

static void enter_phase(inserter *in, const loop_phase *phase) {
    loop_node *after[CORES];
    uint32_t source = 0;
    in->touched_count = 0;
    for (int core = CORES; core-- > 0;) {
        loop_node *node = in->next[core];
        for (; node && node->origin < phase->end[core]; node = node->next) {
            note_accesses(in, node, core);
            source = node->instr.source;
        }
        after[core] = node;
    }
    for (uint32_t i = 0; i < in->touched_count; i++) {
        usage *before = &in->unsettled[in->touched[i]], *now = &in->coming[in->touched[i]];
        if (conflict(*before, *now)) {
            add_barrier(in, in->touched[i], source);
            *before = (usage){0};
        }
        before->readers |= now->readers;
        before->writers |= now->writers;
        before->receivers |= now->receivers;
        *now = (usage){0};
    }
    for (int core = 0; core < CORES; core++)
        in->next[core] = after[core];
}

static void insert(loop_tree *tree, void *context) {
    inserter *in = context;
    size_t tensors = tree->program->tensors.count;
    in->tree = tree;
    in->unsettled = SCRATCH_NEW(&tree->memory, usage, tensors);
    in->coming = SCRATCH_NEW(&tree->memory, usage, tensors);
    in->touched = SCRATCH_NEW(&tree->memory, uint32_t, tensors);
    in->functions[0] = tree->root.first;
    in->functions[1] = tree->root.last;
    for (int core = 0; core < CORES; core++)
        in->next[core] = in->functions[core]->first;
    for (size_t i = 0; i < in->count; i++)
        enter_phase(in, &in->phases[i]);
}

bool loop_add_barriers(bir_program *program, const loop_phase *phases, size_t count,
                       trn_error *error) {
    return loop_edit(program, insert, &(inserter){.phases = phases, .count = count}, error);
}
