#include "rewrite/timing.h"

#include "loop/edit.h"
#include "loop/normal/normal.h"
#include "loop/substitute.h"
#include "rewrite/estimate.h"

/* Fewer iterations would not show how they overlap. */
enum { LEAST_TRIPS = 3, LEAST_LONG_TRIPS = 2 };

/* In each partition. */
enum { SMALL_TILE_BYTES = 2 << 10 };

typedef struct shortening {
    const cost_oracle *oracle;
    double budget;
    double whole_ns, short_ns; /* as estimated */
} shortening;

/* Whether with fewer iterations the same tiles would still take the same room. */
static bool keeps_the_room(loop_tree *tree, loop_node *loop) {
    bool *is_own = SCRATCH_NEW(&tree->memory, bool, tree->program->tensors.count);
    LOOP_FOREACH_INSIDE (node, loop) {
        LOOP_FOREACH_OPERAND (operand, node) {
            if (operand->kind != BIR_ACCESS)
                continue;
            const bir_tensor *tensor = bir_tensor_of(tree->program, operand);
            loop_node alone = {.block = BIR_NONE, .instr.in_count = 1, .operands = operand};
            is_own[operand->tensor] |= loop_is_declaration(node);
            if (tensor->space != BIR_DRAM && !is_own[operand->tensor] &&
                tensor->partition_bytes * MAX(tensor->blocks, 1) > SMALL_TILE_BYTES &&
                loop_node_varies(tree, &alone, loop))
                return false;
        }
        if (loop_is_work(node) && bir_class_of(&node->instr) > BIR_IS_DMA)
            return false;
        if (loop_is_counted(node) && loop_node_varies(tree, node, loop) &&
            loop_trip_value(tree, node)->mean < 0.8 * (double)loop_trip_value(tree, node)->high)
            return false;
    }
    return true;
}

static double size_of(loop_tree *tree, const loop_node *node) {
    double size = loop_is_work(node);
    for (const loop_node *inner = node->first; inner; inner = inner->next)
        size += size_of(tree, inner);
    return loop_is_counted(node) ? size * MAX(loop_trip_value(tree, node)->mean, 1) : size;
}

/* Leaves about `share` of the instructions, by cutting the outermost loops first. */
static void shorten(loop_tree *tree, loop_node *node, double share, double budget) {
    int64_t trips = loop_is_counted(node) ? loop_trips(tree, node) : 0;
    if (trips > LEAST_LONG_TRIPS && keeps_the_room(tree, node)) {
        int64_t least = size_of(tree, node) / (double)trips * LEAST_TRIPS > budget
                            ? LEAST_LONG_TRIPS
                            : LEAST_TRIPS;
        int64_t kept = MAX((int64_t)((double)trips * share) + 1, least);
        kept = MIN(kept, trips);
        loop_set_trips(tree, node, bir_expr_const(tree->program, kept));
        share *= (double)trips / (double)kept;
    }
    for (loop_node *inner = node->first; inner && share < 0.7; inner = inner->next) {
        if (loop_is_body(inner) && size_of(tree, inner) > budget / 32)
            shorten(tree, inner, share, budget);
    }
}

static void leave_shortened(loop_tree *tree, void *context) {
    shortening *job = context;
    loop_leave(tree);
    rewrite_estimate whole = rewrite_estimate_of(tree, job->oracle);
    job->whole_ns = job->short_ns = whole.ns;
    if (whole.instructions <= job->budget)
        return;
    shorten(tree, &tree->root, job->budget / whole.instructions, job->budget);
    job->short_ns = rewrite_estimate_of(tree, job->oracle).ns;
}

bool rewrite_time(const rewrite_timer *timer, const bir_program *normal, double instructions,
                  double *ns, trn_error *error) {
    shortening job = {timer->oracle, .budget = instructions};
    bir_program *program = bir_program_clone(normal);
    if (!(program || error_no_memory(error)) || !loop_edit(program, leave_shortened, &job, error)) {
        bir_program_free(program);
        return false;
    }
    if (!timer->simulate(timer->context, program, ns, error))
        return false;
    double launch_ns = timer->oracle->rules.launch_ns;
    if (job.short_ns<job.whole_ns && * ns> launch_ns)
        *ns = launch_ns + (*ns - launch_ns) * job.whole_ns / job.short_ns;
    return true;
}
