/* Reads the marks. One that is out of place, as after an exception, is passed over. */
#include "kernel/roll/runs.h"

#include "base/numeric.h"

typedef struct open_run {
    roll_run run;
    uint32_t busy_trips; /* up to the last that made an instruction */
    struct open_run *outer;
} open_run;

typedef struct reader {
    scratch_arena *memory;
    const bir_program *trace;
    roll_run **runs;
    open_run *open;
    bool *is_ordered;     /* by instruction: an edge starts or ends there */
    uint32_t *most_trips; /* by source */
} reader;

void *roll_doubled(scratch_arena *memory, const void *items, size_t count, size_t item_size) {
    void *larger = scratch_alloc(memory, MAX(2 * count, 1), item_size);
    return count ? memcpy(larger, items, count * item_size) : larger;
}

static void add_mark(reader *r, roll_run *run, uint32_t at) {
    ROLL_GROW(r->memory, run->marks, run->trips);
    run->marks[run->trips++] = at;
}

static void leave(reader *r, uint32_t at) {
    open_run *left = r->open;
    r->open = left->outer;
    if (left->busy_trips == 0)
        return;
    roll_run *run = &left->run;
    add_mark(r, run, at);
    run->trips = left->busy_trips;
    run->end = at;
    r->runs[run->marks[0]] = run;
    r->most_trips[run->source] = MAX(r->most_trips[run->source], run->trips);
}

static void read_instr(reader *r, uint32_t at) {
    const bir_instr *instr = &r->trace->instrs.items[at];
    const bir_attrs *attrs = bir_attrs_of(r->trace, instr);
    if (!roll_is_mark(instr)) {
        for (open_run *around = r->open; around; around = around->outer) {
            around->busy_trips = around->run.trips;
            if (r->is_ordered[at]) {
                around->run.peeling = ROLL_PEEL_ALL;
                around->run.reason = "its instructions are ordered by hand";
            }
        }
    } else if (attrs->number == ROLL_ENTER) {
        open_run entered = {{.source = instr->source, .name = attrs->text}, .outer = r->open};
        r->open = scratch_copy(r->memory, &entered, sizeof entered);
    } else if (r->open && attrs->number == ROLL_ITERATE) {
        add_mark(r, &r->open->run, at);
    } else if (r->open) {
        leave(r, at);
    }
}

roll_run **roll_find_runs(scratch_arena *memory, const bir_program *trace) {
    uint32_t count = (uint32_t)trace->instrs.count;
    reader r = {memory,
                trace,
                SCRATCH_NEW(memory, roll_run *, count),
                NULL,
                SCRATCH_NEW(memory, bool, count),
                SCRATCH_NEW(memory, uint32_t, intern_count(&trace->sources))};
    for (uint32_t at = 0; at < count; at++) {
        const bir_instr *instr = &trace->instrs.items[at];
        for (uint32_t i = 0; i < instr->edge_count; i++)
            r.is_ordered[at] = r.is_ordered[bir_edges(trace, instr)[i].producer] = true;
    }
    VEC_FOREACH (block, &trace->blocks) {
        for (uint32_t at = block->first; at < block->end; at++)
            read_instr(&r, at);
        while (r.open)
            leave(&r, block->end);
    }
    for (uint32_t at = 0; at < count; at++) {
        if (r.runs[at] && r.most_trips[r.runs[at]->source] == 1) {
            r.runs[at]->peeling = ROLL_PEEL_ALL;
            r.runs[at]->reason = NULL;
        }
    }
    return r.runs;
}
