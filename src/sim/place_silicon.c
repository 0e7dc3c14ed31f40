/* The placement rules of the `silicon` model. */
#include "sim/place_silicon.h"

#include "base/numeric.h"

/* While the tensor engine is throttled, a pause undoes this many times its length of the ramp. So
 * it takes nine tenths of the time at work, close to the documented half of the peak rate. */
enum { THROTTLED_DECAY = 9 };

static int generator_of(const cost_record *cost) {
    return cost->descriptor_unit - COST_DESCRIPTORS_QUEUE;
}

static bool uses_sbuf_port(const cost_rules *rules, const cost_record *cost) {
    return rules->shared_ports && (cost->timeline == ENGINE_DVE || cost->timeline == ENGINE_POOL);
}

static bool uses_psum_port(const cost_rules *rules, const cost_record *cost) {
    return rules->shared_ports && (cost->banks_read | cost->banks_written) &&
           (cost->timeline == ENGINE_DVE || cost->timeline == ENGINE_ACTIVATION);
}

/* When descriptor generation can begin. */
static sim_wait descriptor_start(const sim_silicon_state *state, const cost_record *cost,
                                 sim_wait ready) {
    if (cost->descriptor_unit == COST_DESCRIPTORS_POOL)
        sim_wait_for_hold(&ready, &state->timelines[ENGINE_POOL], SIM_AFTER_DESCRIPTORS);
    else if (cost->descriptor_unit != COST_DESCRIPTORS_NONE)
        sim_wait_for_hold(&ready, &state->generators[generator_of(cost)], SIM_AFTER_DESCRIPTORS);
    return ready;
}

static sim_wait transfer_start(const sim_silicon_state *state, const cost_record *cost,
                               sim_wait ready) {
    ready = descriptor_start(state, cost, ready);
    ready.time += cost->descriptor_ns;
    for (unsigned engines = cost->dma_engines; engines; engines &= engines - 1)
        sim_wait_for_hold(&ready, &state->dma_engines[__builtin_ctz(engines)], SIM_AFTER_ENGINE);
    return ready;
}

sim_wait sim_silicon_start(const sim_silicon_state *state, const cost_rules *rules,
                           const cost_record *cost, sim_wait ready) {
    if (cost->timeline == ENGINE_DMA)
        return transfer_start(state, cost, ready);
    sim_wait_for_hold(&ready, &state->timelines[cost->timeline], SIM_AFTER_ENGINE);
    if (cost->timeline == ENGINE_PE && !cost->array_tiles)
        sim_wait_for_hold(&ready, &state->whole_array, SIM_AFTER_ENGINE);
    for (unsigned tiles = cost->array_tiles; tiles; tiles &= tiles - 1)
        sim_wait_for_hold(&ready, &state->array_tiles[__builtin_ctz(tiles)], SIM_AFTER_ENGINE);
    for (int i = 0; cost->timeline == ENGINE_ALL && i < ENGINE_ALL; i++)
        sim_wait_for_hold(&ready, &state->timelines[i], SIM_AFTER_ENGINE);
    for (unsigned banks = cost->banks_written; banks; banks &= banks - 1)
        sim_wait_for_hold(&ready, &state->banks[__builtin_ctz(banks)], SIM_AFTER_BANK);
    if (uses_sbuf_port(rules, cost))
        sim_wait_for_hold(&ready, &state->sbuf_port, SIM_AFTER_PORT);
    if (uses_psum_port(rules, cost))
        sim_wait_for_hold(&ready, &state->psum_port, SIM_AFTER_PORT);
    return ready;
}

/* The tensor engine starts at half speed. Work raises its level and a pause lowers it: the throttle
 * lifts at the top, and returns at zero. Returns what the throttle adds to `work_ns`. */
static uint32_t throttle(sim_ramp *ramp, uint32_t top_ns, uint64_t pause_ns, uint32_t work_ns) {
    uint64_t lost_ns = pause_ns * (ramp->is_lifted ? 1 : THROTTLED_DECAY);
    ramp->level_ns -= (uint32_t)MIN(lost_ns, ramp->level_ns);
    ramp->is_lifted &= ramp->level_ns > 0;
    uint32_t added_ns = ramp->is_lifted ? 0 : MIN(work_ns, (top_ns - ramp->level_ns) / 2);
    ramp->level_ns = (uint32_t)MIN((uint64_t)ramp->level_ns + work_ns + added_ns, top_ns);
    ramp->is_lifted |= ramp->level_ns == top_ns;
    return added_ns;
}

/* How long the tensor engine has stood idle at `now`. */
static uint64_t tensor_pause_ns(const sim_silicon_state *state, uint64_t now) {
    return now - MIN(now, MAX(state->timelines[ENGINE_PE].until, state->whole_array.until));
}

static void hold_array_tiles(sim_silicon_state *state, unsigned tiles, uint64_t start,
                             sim_hold next) {
    next.until = start + (next.until - start) * COST_ARRAY_TILES / __builtin_popcount(tiles);
    for (; tiles; tiles &= tiles - 1)
        state->array_tiles[__builtin_ctz(tiles)] = next;
    if (next.until > state->whole_array.until)
        state->whole_array = next;
}

void sim_silicon_place(sim_silicon_state *state, const cost_rules *rules, uint32_t id,
                       const cost_record *cost, sim_wait ready, sim_event *event) {
    sim_wait start = sim_silicon_start(state, rules, cost, ready);
    uint32_t delay_ns = 0;
    if (cost->setup_key && cost->setup_key != state->setup_keys[cost->timeline]) {
        state->setup_keys[cost->timeline] = cost->setup_key;
        delay_ns = cost->setup_ns;
    }
    if (cost->timeline == ENGINE_PE && rules->ramp_ns)
        delay_ns += throttle(&state->ramp, rules->ramp_ns, tensor_pause_ns(state, start.time),
                             cost->issue_ns);
    *event = sim_event_at(cost, ready.time, start, delay_ns + cost->latency_ns);

    sim_hold next = {start.time + delay_ns + cost->issue_ns, id};
    if (cost->descriptor_unit != COST_DESCRIPTORS_NONE) {
        sim_hold made = {descriptor_start(state, cost, ready).time + cost->descriptor_ns, id};
        *(cost->descriptor_unit == COST_DESCRIPTORS_POOL ? &state->timelines[ENGINE_POOL]
                                                         : &state->generators[generator_of(cost)]) =
            made;
    }
    state->timelines[cost->timeline] = next;
    if (cost->array_tiles)
        hold_array_tiles(state, cost->array_tiles, start.time, next);
    if (uses_sbuf_port(rules, cost))
        state->sbuf_port = next;
    if (uses_psum_port(rules, cost) && cost->banks_written)
        state->psum_port = next;
    for (unsigned engines = cost->dma_engines; engines; engines &= engines - 1)
        state->dma_engines[__builtin_ctz(engines)] = next;
    for (unsigned banks = cost->banks_read | cost->banks_written; banks; banks &= banks - 1)
        state->banks[__builtin_ctz(banks)] = next;
}
