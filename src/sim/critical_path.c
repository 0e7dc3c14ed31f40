/* Follows the blockers back from the last event. Each event accounts for the time from its start to
 * the start of the event that it held up, and the reason for that wait names the cause. */
#include "base/numeric.h"
#include "sim/explain_parts.h"
#include "sim/windows.h"

typedef struct tracker {
    const simulation *sim;
    sim_explanation *why;
    uint64_t time; /* all that follows is accounted for */
} tracker;

/* Accounts for the time back to `from`, and returns how much that was in the program as timed. */
static uint64_t spend(tracker *track, uint64_t from, sim_cause cause) {
    from = MIN(from, track->time);
    const simulation *sim = track->sim;
    uint64_t ns = track->time - from;
    track->why->causes_ns[cause] +=
        (sim_whole_time(sim, track->time) - sim_whole_time(sim, from)) * sim->runs;
    track->time = from;
    return ns;
}

/* A wait within one engine is that engine's work, whatever asked for it. */
static sim_cause cause_of(const sim_event *blocker, const sim_event *waiter, sim_reason reason) {
    sim_cause work = MIN((sim_cause)blocker->timeline, SIM_CAUSE_COLLECTIVE);
    if (waiter && waiter->timeline == blocker->timeline && blocker->timeline != ENGINE_DMA)
        return work;
    switch (reason) {
    case SIM_AFTER_READ:
    case SIM_AFTER_WRITE:
        return SIM_CAUSE_REUSE;
    case SIM_AFTER_DATA:
        return blocker->timeline == ENGINE_DMA ? SIM_CAUSE_DATA : work;
    case SIM_AFTER_BANK:
        return SIM_CAUSE_BANK;
    case SIM_AFTER_PORT:
        return SIM_CAUSE_PORT;
    case SIM_AFTER_QUEUE:
        return SIM_CAUSE_QUEUE;
    case SIM_AFTER_DESCRIPTORS:
        return SIM_CAUSE_DESCRIPTORS;
    default:
        return work;
    }
}

/* Between the end of a blocker and the start of its waiter lie a semaphore and descriptors. */
static uint64_t spend_gap(tracker *track, uint64_t end, sim_reason reason) {
    uint64_t signal_ns = reason <= SIM_AFTER_DATA ? track->sim->oracle->rules.semaphore_ns : 0;
    uint64_t ns = spend(track, end + signal_ns, SIM_CAUSE_DESCRIPTORS);
    return ns + spend(track, end, SIM_CAUSE_SEMAPHORE);
}

static uint64_t spend_event(tracker *track, uint32_t step, sim_cause cause) {
    const sim_event *event = &track->sim->events[step];
    const cost_record *cost = &track->sim->costs[step];
    uint64_t ns = 0;
    if (cause == SIM_CAUSE_DATA || cause == SIM_CAUSE_DMA) {
        uint64_t wait_ns = cost->latency_ns - MIN(cost->issue_ns, cost->latency_ns);
        ns = spend(track, sim_event_end(event) - wait_ns, SIM_CAUSE_DMA_START);
    }
    return ns + spend(track, event->start, cause);
}

static void add_to_last_link(const tracker *track, uint64_t ns) {
    if (!track->why->path.count)
        return;
    sim_link *last = &VEC_LAST(&track->why->path);
    last->ns = (uint32_t)MIN(last->ns + ns * sim_weight(track->sim, last->step), UINT32_MAX);
}

bool sim_find_critical_path(const simulation *sim, sim_explanation *why, trn_error *error) {
    why->critical = calloc(sim->order.count / 8 + 1, 1);
    if (!why->critical)
        return error_no_memory(error);
    tracker track = {sim, why, sim->end.time};
    const sim_event *waiter = NULL;
    for (sim_wait wait = sim->end; wait.reason != SIM_AFTER_NOTHING;) {
        const sim_event *event = &sim->events[wait.blocker];
        uint64_t gap = spend_gap(&track, sim_event_end(event), wait.reason);
        add_to_last_link(&track, gap);
        uint64_t ns = spend_event(&track, wait.blocker, cause_of(event, waiter, wait.reason));
        if (!VEC_PUSH(&why->path, (sim_link){wait.blocker, 0}))
            return error_no_memory(error);
        add_to_last_link(&track, ns);
        why->critical[wait.blocker / 8] |= 1U << wait.blocker % 8;
        why->guessed_ns += event->traits & COST_GUESSED ? VEC_LAST(&why->path).ns * sim->runs : 0;
        wait = (sim_wait){.blocker = event->blocker, .reason = event->reason};
        waiter = event;
    }
    uint64_t gap = spend(&track, sim->oracle->rules.launch_ns, SIM_CAUSE_DESCRIPTORS);
    add_to_last_link(&track, gap);
    spend(&track, 0, SIM_CAUSE_LAUNCH);
    return true;
}
