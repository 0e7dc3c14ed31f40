/* Picks the order of a run. A random lane runs ahead for a random while, sometimes as far as its
 * edges let it, which is what brings a missed hazard to light. */
#include "base/numeric.h"
#include "base/rng.h"
#include "bir/describe.h"
#include "bir/interpret/steps.h"

#include <string.h>

enum { LONGEST_BURST_BITS = 12 };

typedef struct core_state {
    uint32_t heads[BIR_LANE_COUNT]; /* the next of each lane, or BIR_NONE */
    uint32_t oldest;                /* its first instruction that has not run, or BIR_NONE */
    uint32_t next_meeting;          /* its first barrier or exchange that has not run */
} core_state;

typedef struct links {
    uint32_t in_lane, in_core, meeting; /* the next of each kind */
    bool done;
} links;

typedef struct runner {
    executor *ranks; /* which all take the same order */
    uint32_t rank_count;
    const bir_program *program;
    const need *needs;
    bool in_order;
    links *links;
    core_state cores[MEMORY_MOST_CORES];
    uint32_t core_count;
    size_t left;
} runner;

static uint32_t function_of(const bir_program *program, uint32_t id) {
    return bir_block_of(program, id)->function;
}

static core_state *core_of(runner *state, uint32_t id) {
    return &state->cores[state->program->functions.items[function_of(state->program, id)].core];
}

static bool is_exchange(const bir_program *program, uint32_t id) {
    const bir_instr *instr = &program->instrs.items[id];
    const bir_attrs *attrs = bir_attrs_of(program, instr);
    return instr->opcode == BIR_OP_COLLECTIVE_COMPUTE && attrs->is_local &&
           attrs->collective == BIR_CC_SEND_RECV;
}

static bool is_meeting(const bir_program *program, uint32_t id) {
    return program->instrs.items[id].opcode == BIR_OP_CORE_BARRIER || is_exchange(program, id);
}

static void link_instructions(runner *state) {
    const bir_program *program = state->program;
    memset(state->cores, 0xFF, sizeof state->cores);
    for (uint32_t id = (uint32_t)program->instrs.count; id-- > 0;) {
        core_state *core = core_of(state, id);
        uint32_t *head = &core->heads[bir_lane_of(program, &program->instrs.items[id])];
        state->links[id] = (links){*head, core->oldest, core->next_meeting, false};
        *head = core->oldest = id;
        if (is_meeting(program, id))
            core->next_meeting = id;
        state->core_count = MAX(state->core_count, (uint32_t)(core - state->cores) + 1);
    }
}

static bool is_ready(runner *state, uint32_t id) {
    const bir_program *program = state->program;
    const bir_instr *instr = &program->instrs.items[id];
    const core_state *core = core_of(state, id);
    if (state->in_order || instr->engine == ENGINE_ALL)
        return id == core->oldest;
    if (core->heads[bir_lane_of(program, instr)] != id ||
        function_of(program, id) != function_of(program, core->oldest))
        return false;
    for (uint32_t i = instr->edge_count; i-- > 0;) {
        if (!state->links[bir_edges(program, instr)[i].producer].done)
            return false;
    }
    return true;
}

static void retire(runner *state, uint32_t id) {
    core_state *core = core_of(state, id);
    for (uint32_t rank = 0; rank < state->rank_count; rank++)
        memory_retire(state->ranks[rank].chip.memory, &state->program->instrs.items[id]);
    state->links[id].done = true;
    state->left--;
    core->heads[bir_lane_of(state->program, &state->program->instrs.items[id])] =
        state->links[id].in_lane;
    if (core->next_meeting == id)
        core->next_meeting = state->links[id].meeting;
    while (core->oldest != BIR_NONE && state->links[core->oldest].done)
        core->oldest = state->links[core->oldest].in_core;
}

static bool execute(runner *state, uint32_t id) {
    const bir_instr *instr = &state->program->instrs.items[id];
    bool runs = instr->opcode != BIR_OP_DECLARE && (!state->needs || state->needs[id].is_needed);
    window part = state->needs ? state->needs[id].window : (window){0};
    for (uint32_t rank = state->rank_count; runs && rank-- > 0;) {
        executor *own = &state->ranks[rank];
        bool leaves_it_to_first = rank > 0 && bir_class_of(instr) == BIR_IS_COLLECTIVE;
        if (!(leaves_it_to_first ? executor_begin(own, id) : executor_run(own, id, part)))
            return rank > 0 && error_prefix(own->error, "rank %u", rank);
    }
    retire(state, id);
    return true;
}

static bool has_tiles(const machine *chip) {
    return chip->instr->in_count && chip->instr->out_count && chip->ins->kind == BIR_ACCESS &&
           chip->outs->kind == BIR_ACCESS;
}

static size_t bytes_of(const machine *chip, const bir_operand *access) {
    return machine_count(chip, access) * bir_dtypes[access->dtype].bytes;
}

/* Every core sends before any receives. */
static bool exchange_tiles(runner *state, executor *rank) {
    machine *chip = &rank->chip;
    trn_error *error = rank->error;
    VEC(unsigned char) sent[MEMORY_MOST_CORES] = {0};
    bool ok = true;
    for (uint32_t step = 0; ok && step < 2 * MEMORY_MOST_CORES; step++) {
        uint32_t core = step % MEMORY_MOST_CORES, id = state->cores[core].next_meeting;
        if (id == BIR_NONE || !is_exchange(state->program, id) || !(ok = executor_begin(rank, id)))
            continue;
        uint32_t peer = chip->attrs->number;
        if (has_tiles(chip) && step < MEMORY_MOST_CORES) {
            ok = VEC_RESIZE(&sent[core], bytes_of(chip, chip->ins)) || error_no_memory(error);
            if (ok)
                machine_gather(chip, chip->ins, sent[core].items);
        } else if (has_tiles(chip) && peer < state->core_count &&
                   sent[peer].count == bytes_of(chip, chip->outs)) {
            machine_scatter(chip, chip->outs, sent[peer].items);
        } else {
            ok = error_set(error, "%s: core %u sends no tile of the same size",
                           bir_instr_place(state->program, id).text, peer);
        }
        ok = ok && executor_end(rank);
    }
    for (size_t core = 0; core < MEMORY_MOST_CORES; core++)
        VEC_FREE(&sent[core]);
    return ok;
}

static bool all_have_arrived(runner *state, uint32_t id) {
    for (uint32_t core = 0; core < state->core_count; core++) {
        uint32_t meeting = state->cores[core].next_meeting;
        if (meeting != BIR_NONE && !is_ready(state, meeting))
            return false;
    }
    return core_of(state, id)->next_meeting == id;
}

static bool meet(runner *state) {
    for (uint32_t rank = 0; rank < state->rank_count; rank++) {
        if (!exchange_tiles(state, &state->ranks[rank]))
            return false;
    }
    for (uint32_t core = 0; core < state->core_count; core++) {
        if (state->cores[core].next_meeting != BIR_NONE)
            retire(state, state->cores[core].next_meeting);
    }
    return true;
}

static bool run_lane(runner *state, const uint32_t *head, uint64_t burst) {
    for (; burst > 0 && *head != BIR_NONE && is_ready(state, *head); burst--) {
        bool meeting = is_meeting(state->program, *head);
        if (meeting && !all_have_arrived(state, *head))
            break;
        if (!(meeting ? meet(state) : execute(state, *head)))
            return false;
    }
    return true;
}

static bool report_deadlock(const runner *state) {
    uint32_t oldest = BIR_NONE;
    for (uint32_t core = 0; core < state->core_count; core++)
        oldest = MIN(oldest, state->cores[core].oldest);
    return error_set(state->ranks->error,
                     "%s: it waits for ever, since the dependencies form a cycle",
                     bir_instr_place(state->program, oldest).text);
}

static bool run_all(runner *state, uint64_t seed) {
    rng random = {seed};
    uint32_t *heads[MEMORY_MOST_CORES * BIR_LANE_COUNT];
    size_t lanes = (size_t)state->core_count * BIR_LANE_COUNT;
    for (size_t i = 0; i < lanes; i++)
        heads[i] = &state->cores[i / BIR_LANE_COUNT].heads[i % BIR_LANE_COUNT];
    while (state->left > 0) {
        /* Draw lanes without replacement until one moves. */
        size_t left_before = state->left;
        for (size_t untried = lanes; state->left == left_before; untried--) {
            if (untried == 0)
                return report_deadlock(state);
            size_t drawn = rng_below(&random, untried);
            uint32_t *head = heads[drawn];
            heads[drawn] = heads[untried - 1];
            heads[untried - 1] = head;
            uint64_t bits = rng_below(&random, 2) * rng_below(&random, LONGEST_BURST_BITS);
            if (!run_lane(state, head, UINT64_C(1) << bits))
                return false;
        }
    }
    return true;
}

bool run_instructions(executor *ranks, const bir_run *run, const need *needs) {
    const bir_program *program = ranks->chip.program;
    runner state = {
        .ranks = ranks,
        .rank_count = ranks->chip.rank_count,
        .program = program,
        .needs = needs,
        .in_order = run->in_order,
        .links = malloc((program->instrs.count + 1) * sizeof(links)),
        .left = program->instrs.count,
    };
    if (!state.links)
        return error_no_memory(ranks->error);
    link_instructions(&state);
    bool ok = run_all(&state, run->seed);
    free(state.links);
    return ok;
}
