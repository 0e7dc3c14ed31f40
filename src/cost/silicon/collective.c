/* Collectives. One is a fixed start and then its bytes, and both depend on the operation and on how
 * far apart its ranks lie. The data goes round in chunks, and with the best size of chunk, filling
 * that pipeline adds 2 x root(step x the bytes' time). */
#include "base/numeric.h"
#include "cost/silicon/pricing.h"
#include "cost/work.h"

enum { MOST_COUNTED_DEVICES = 64 }; /* more than any timing has */

typedef struct collective_timing {
    target_core core;
    bir_collective operation;
    double ranks;
    double start_ns, step_ns, bytes_per_ns;
} collective_timing;

/* Those of one core and operation stand together, fewest ranks first. */
static const collective_timing timings[] = {
#define X(core, operation, ...) {CORE_##core, BIR_CC_##operation, __VA_ARGS__},
#include "cost/silicon/collectives.def"
#undef X
};

static int64_t ranks_of_a_device(const target *chip) {
    return chip->device_cores / chip->logical_cores;
}

/* How many ranks in a row reach as far as the first group does. Within a device that is the group's
 * own count, and otherwise all the ranks of the devices that it touches. */
static double reach_of(const silicon_pricing *p, uint32_t count) {
    size_t listed;
    const int64_t *ranks = bir_list(p->program, p->attrs->list, &listed);
    int64_t per_device = ranks_of_a_device(p->chip), devices = 1;
    for (size_t i = 1; i < MIN(count, listed); i++) {
        size_t earlier = i;
        while (earlier > 0 && ranks[earlier - 1] / per_device != ranks[i] / per_device)
            earlier--;
        devices += earlier == 0;
        if (devices > MOST_COUNTED_DEVICES)
            return INFINITY;
    }
    return devices == 1 ? count : (double)(devices * per_device);
}

static double timed_ns(const collective_timing *timing, double bytes) {
    double wire_ns = bytes / timing->bytes_per_ns;
    return timing->start_ns + wire_ns + 2 * sqrt(timing->step_ns * wire_ns);
}

/* Leaving a device is a step. Otherwise a reach between two that were timed gets a time between
 * theirs. Beyond the last, this gives its time and leaves `is_timed` unset. */
static double interpolated_ns(const silicon_pricing *p, double reach, double bytes,
                              bool *is_timed) {
    const collective_timing *nearer = NULL;
    for (const collective_timing *at = timings; at < timings + COUNT_OF(timings); at++) {
        if (at->core != p->chip->core || at->operation != p->attrs->collective)
            continue;
        if (at->ranks < reach) {
            nearer = at;
            continue;
        }
        *is_timed = true;
        if (!nearer || nearer->ranks == (double)ranks_of_a_device(p->chip))
            return timed_ns(at, bytes);
        double part = log(reach / nearer->ranks) / log(at->ranks / nearer->ranks);
        return pow(timed_ns(nearer, bytes), 1 - part) * pow(timed_ns(at, bytes), part);
    }
    return nearer ? timed_ns(nearer, bytes) : 0;
}

/* A ring passes (ranks - 1) / ranks of the data over each link, and an all-reduce does so twice. */
static double guessed_ns(const silicon_pricing *p, double ranks, double bytes) {
    double passes = 1;
    if (p->instr->opcode == BIR_OP_COLLECTIVE_COMPUTE && p->attrs->collective <= BIR_CC_ALL_TO_ALL)
        passes = (ranks - 1) / ranks * (p->attrs->collective == BIR_CC_ALL_REDUCE ? 2 : 1);
    return p->constants[SILICON_COLLECTIVE_START_NS] +
           passes * bytes / p->constants[SILICON_COLLECTIVE_BYTES_PER_NS];
}

void silicon_price_collective(const silicon_pricing *p) {
    double bytes = (double)cost_input_bytes(p->program, p->instr);
    if (p->instr->out_count)
        bytes = fmax(bytes, (double)cost_operand_bytes(p->program, bir_outs(p->program, p->instr)));
    if (p->attrs->is_local) { /* between the cores of a pair, the DMA engines carry it */
        p->record->traits |= COST_GUESSED;
        p->record->dma_engines = UINT16_MAX;
        silicon_set_times(p, bytes / target_dma_bytes_per_ns(p->chip),
                          p->constants[SILICON_DMA_START_NS]);
        return;
    }
    uint32_t ranks = MAX(cost_collective_ranks(p->program, p->instr), 2);
    bool is_timed = false;
    double ns = 0;
    if (p->instr->opcode == BIR_OP_COLLECTIVE_COMPUTE)
        ns = interpolated_ns(p, reach_of(p, ranks), bytes, &is_timed);
    if (!is_timed) {
        p->record->traits |= COST_GUESSED;
        ns = fmax(ns, guessed_ns(p, ranks, bytes));
    }
    silicon_set_times(p, ns, 0);
}
