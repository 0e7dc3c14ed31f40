/* Follows loops, calls and triggers. */
#include "sim/listing.h"

#include "base/limits.h"
#include "base/numeric.h"
#include "bir/describe.h"
#include "loop/range.h"

#include <string.h>

/* Toward the limit, each so many operands and edges count as one more instruction. */
enum { PARTS_PER_VISIT = 16 };

/* The latest step of an instruction. */
typedef struct placing {
    uint32_t step;  /* from 1; 0 if it has none yet */
    uint32_t block; /* a transfer counts as lying in its trigger's */
    bool triggered; /* it runs only when a trigger says so */
} placing;

typedef struct lister {
    sim_order *order;
    const bir_program *program;
    sim_order_rules rules;
    placing *placings;    /* by instruction */
    int64_t *indices;     /* by block */
    uint32_t *callees;    /* by string: the function of that name, from 1 */
    uint32_t *first_tops; /* by function: its first block, from 1 */
    uint32_t *next_tops;  /* by block: the function's next, from 1 */
    uint32_t loop_step;   /* of the innermost loop being repeated, from 1 */
    uint64_t visits;
    int depth;
    trn_error *error;
} lister;

static bool too_long(const lister *list) {
    return error_set(list->error, "the program runs more than the limit of %d instructions",
                     LIMIT_INSTRUCTIONS);
}

static bool add_edge(lister *list, uint32_t step, bir_edge_kind kind) {
    if (list->order->edges.count == BIR_NONE)
        return too_long(list);
    if (!VEC_PUSH(&list->order->edges, (bir_edge){step, kind}))
        return error_no_memory(list->error);
    VEC_LAST(&list->order->steps).edge_count++;
    return true;
}

/* Gives the last step the edges of `instr`, which lies in `block`. */
static bool add_edges_of(lister *list, const bir_instr *instr, uint32_t block) {
    for (uint32_t i = 0; i < instr->edge_count; i++) {
        bir_edge edge = bir_edges(list->program, instr)[i];
        const placing *producer = &list->placings[edge.producer];
        if (producer->step && (!list->rules.once || producer->block == block) &&
            !add_edge(list, producer->step - 1, edge.kind))
            return false;
    }
    return true;
}

/* A DMABlock's one step stands for its descriptors too. */
static bool add_step(lister *list, uint32_t index, uint32_t trigger) {
    const bir_instr *instrs = list->program->instrs.items;
    sim_order *order = list->order;
    uint32_t block = instrs[trigger == BIR_NONE ? index : trigger].block;
    uint32_t end =
        instrs[index].opcode == BIR_OP_DMA_BLOCK ? sim_body_end(list->program, index) : index + 1;
    list->visits += end - index - 1;
    for (uint32_t i = index; i < end; i++)
        list->visits += (bir_operand_count(&instrs[i]) + instrs[i].edge_count) / PARTS_PER_VISIT;
    if (list->visits > 2 * (uint64_t)LIMIT_INSTRUCTIONS || order->steps.count >= LIMIT_INSTRUCTIONS)
        return too_long(list);
    if (!VEC_PUSH(&order->steps, (sim_step){index, trigger, order->edges.count, 0}))
        return error_no_memory(list->error);
    sim_note_collective(order, list->program, &instrs[index]);
    for (uint32_t i = index; i < end; i++) {
        if (!add_edges_of(list, &instrs[i], block))
            return false;
    }
    for (uint32_t i = index; i < end; i++) {
        list->placings[i].step = order->steps.count;
        list->placings[i].block = block;
    }
    return !list->loop_step || add_edge(list, list->loop_step - 1, BIR_EDGE_ORDERED);
}

static const int64_t *transfers_of(const bir_program *program, uint32_t trigger, size_t *count) {
    return bir_list(program, bir_attrs_of(program, &program->instrs.items[trigger])->list, count);
}

static bool add_trigger(lister *list, uint32_t trigger) {
    size_t count;
    const int64_t *transfers = transfers_of(list->program, trigger, &count);
    uint32_t step = list->order->steps.count;
    bool ok = add_step(list, trigger, BIR_NONE);
    for (size_t i = 0; ok && i < count; i++)
        ok = add_step(list, transfers[i], trigger) && add_edge(list, step, BIR_EDGE_FLOW);
    return ok;
}

static bool add_range(lister *list, uint32_t first, uint32_t end);
static bool add_function(lister *list, uint32_t function, uint32_t core);

/* Also sets the loop's index to its first value. */
static uint64_t trips_of(lister *list, const bir_instr *loop, uint32_t block) {
    const bir_block *body = &list->program->blocks.items[block];
    int64_t lower = bir_expr_evaluate(list->program, body->lower, list->indices);
    int64_t upper = bir_expr_evaluate(list->program, body->upper, list->indices);
    list->indices[block] = lower;
    if (loop->opcode == BIR_OP_DO_WHILE ||
        loop_is_read(list->program, body->lower, LOOP_RUN_TIME) ||
        loop_is_read(list->program, body->upper, LOOP_RUN_TIME)) {
        list->order->guessed_trips = true;
        return list->rules.trips;
    }
    return loop_trip_count(lower, upper, body->step);
}

/* Runs a block's instructions, from `first` to `end`, once for each trip. */
static bool add_trips(lister *list, uint32_t block, uint32_t first, uint32_t end, uint64_t trips) {
    uint64_t before = list->visits, step = list->program->blocks.items[block].step;
    for (uint64_t trip = 0; trip < trips; trip++) {
        if (!add_range(list, first, end))
            return false;
        list->indices[block] = (int64_t)((uint64_t)list->indices[block] + step);
        /* The first trip foretells the rest, so a huge loop is refused at once. */
        if (trip == 0 && trips > LIMIT_INSTRUCTIONS / MAX(list->visits - before, 1))
            return too_long(list);
    }
    return true;
}

/* The loop is a step that takes no time: its body waits for it, and it ends with its body. */
static bool repeat_loop(lister *list, uint32_t index, uint32_t end) {
    const bir_program *program = list->program;
    uint32_t block = bir_attrs_of(program, &program->instrs.items[index])->body;
    uint64_t trips = trips_of(list, &program->instrs.items[index], block);
    uint32_t outer = list->loop_step;
    bool ok = add_step(list, index, BIR_NONE);
    list->loop_step = list->order->steps.count;
    ok = ok && add_trips(list, block, index + 1, end, trips);
    list->loop_step = outer;
    list->placings[index].step = list->order->steps.count;
    return ok;
}

/* After lowering, a loop is a block that branches back to itself. */
static uint64_t trips_of_block(lister *list, const bir_block *block) {
    for (uint32_t i = block->first; !list->rules.once && i < block->end; i++) {
        const bir_instr *instr = &list->program->instrs.items[i];
        if (instr->opcode != BIR_OP_COMPARE_AND_BRANCH)
            continue;
        size_t count;
        const int64_t *names =
            bir_list(list->program, bir_attrs_of(list->program, instr)->list, &count);
        if (count == 2 && block->name && (names[0] == block->name || names[1] == block->name)) {
            list->order->guessed_trips = true;
            return MAX(list->rules.trips, 1);
        }
    }
    return 1;
}

static bool open_segment(lister *list, uint32_t block, uint32_t core) {
    sim_order *order = list->order;
    if (order->segments.count)
        VEC_LAST(&order->segments).end = order->steps.count;
    if (order->segments.count >= LIMIT_INSTRUCTIONS)
        return too_long(list);
    return VEC_PUSH(&order->segments, (sim_segment){block, core, .first = order->steps.count}) ||
           error_no_memory(list->error);
}

/* From 1; 0 if the instruction calls no function of this program. */
static uint32_t callee_of(const lister *list, const bir_instr *instr) {
    if (list->rules.once || instr->opcode != BIR_OP_CALL)
        return 0;
    return list->callees[bir_attrs_of(list->program, instr)->text];
}

static bool add_call(lister *list, uint32_t index, uint32_t callee) {
    sim_segment caller = VEC_LAST(&list->order->segments);
    return add_step(list, index, BIR_NONE) && add_function(list, callee, caller.core) &&
           open_segment(list, caller.block, caller.core);
}

static bool add_instr(lister *list, uint32_t index, uint32_t end) {
    const bir_instr *instr = &list->program->instrs.items[index];
    if (list->placings[index].triggered || instr->opcode == BIR_OP_DECLARE)
        return true;
    if (!list->rules.once && instr->predicate &&
        bir_expr_evaluate(list->program, instr->predicate, list->indices) < 0)
        return true;
    if (instr->opcode == BIR_OP_DMA_TRIGGER)
        return add_trigger(list, index);
    if (callee_of(list, instr))
        return add_call(list, index, callee_of(list, instr) - 1);
    if (bir_class_of(instr) == BIR_IS_LOOP && (list->rules.once || end == index + 1)) {
        list->order->cut_short |= end > index + 1;
        return add_range(list, index + 1, end);
    }
    if (bir_class_of(instr) == BIR_IS_LOOP)
        return repeat_loop(list, index, end);
    return add_step(list, index, BIR_NONE) && (instr->opcode == BIR_OP_DMA_BLOCK ||
                                               end == index + 1 || add_range(list, index + 1, end));
}

static bool add_range(lister *list, uint32_t first, uint32_t end) {
    if (++list->depth > 2 * LIMIT_NESTING)
        return error_set(list->error, "calls are recursive, or nested deeper than the limit of %d",
                         LIMIT_NESTING);
    for (uint32_t i = first, next; i < end; i = next) {
        next = sim_body_end(list->program, i);
        if (++list->visits > 2 * (uint64_t)LIMIT_INSTRUCTIONS)
            return too_long(list);
        if (!add_instr(list, i, next))
            return false;
    }
    list->depth--;
    return true;
}

static bool add_function(lister *list, uint32_t function, uint32_t core) {
    for (uint32_t at = list->first_tops[function]; at; at = list->next_tops[at - 1]) {
        const bir_block *block = &list->program->blocks.items[at - 1];
        if (!open_segment(list, at - 1, core) ||
            !add_trips(list, at - 1, block->first, block->end, trips_of_block(list, block)))
            return false;
    }
    return true;
}

/* Marks the transfers of triggers, and the functions that run only when called. */
static bool survey(lister *list, bool *called) {
    const bir_program *program = list->program;
    for (uint32_t i = 0; i < program->functions.count; i++)
        list->callees[program->functions.items[i].name] = i + 1;
    for (uint32_t i = program->blocks.count; i > 0; i--) {
        const bir_block *block = &program->blocks.items[i - 1];
        if (sim_is_top_block(block)) {
            list->next_tops[i - 1] = list->first_tops[block->function];
            list->first_tops[block->function] = i;
        }
    }
    for (uint32_t i = 0; i < program->instrs.count; i++) {
        const bir_instr *instr = &program->instrs.items[i];
        called[callee_of(list, instr)] = true;
        if (instr->opcode != BIR_OP_DMA_TRIGGER)
            continue;
        size_t count;
        const int64_t *transfers = transfers_of(program, i, &count);
        bool known = count > 0;
        for (size_t k = 0; known && k < count; k++) {
            if ((known = (uint64_t)transfers[k] < program->instrs.count))
                list->placings[transfers[k]].triggered = true;
        }
        if (!known)
            return error_set(list->error, "%s: the trigger has no transfer (dma_blocks)",
                             bir_instr_place(program, i).text);
    }
    return true;
}

static bool add_program(lister *list, bool *called) {
    const bir_program *program = list->program;
    if (!survey(list, called))
        return false;
    bool any_entry = false;
    for (uint32_t i = 0; i < program->functions.count; i++) {
        any_entry |= !called[i + 1];
        if (!called[i + 1] && !add_function(list, i, program->functions.items[i].core))
            return false;
    }
    if (!any_entry)
        return error_set(list->error, "calls are recursive: every function is called by another");
    list->order->count = list->order->steps.count;
    if (list->order->segments.count)
        VEC_LAST(&list->order->segments).end = list->order->count;
    return true;
}

bool sim_list_steps(sim_order *order, const bir_program *program, sim_order_rules rules,
                    trn_error *error) {
    lister list = {
        .order = order,
        .program = program,
        .rules = rules,
        .placings = calloc(program->instrs.count + 1, sizeof *list.placings),
        .indices = calloc(program->blocks.count + 1, sizeof *list.indices),
        .callees = calloc(intern_count(&program->strings), sizeof *list.callees),
        .first_tops = calloc(program->functions.count + 1, sizeof *list.first_tops),
        .next_tops = calloc(program->blocks.count + 1, sizeof *list.next_tops),
        .error = error,
    };
    bool *called = calloc(program->functions.count + 1, sizeof *called);
    bool ok = list.placings && list.indices && list.callees && list.first_tops && list.next_tops &&
                      VEC_RESERVE(&order->edges, 1) && called
                  ? add_program(&list, called)
                  : error_no_memory(error);
    free(list.placings);
    free(list.indices);
    free(list.callees);
    free(list.first_tops);
    free(list.next_tops);
    free(called);
    return ok;
}
