/* Where the `silicon` model puts an instruction. sim/engine.h is the way in. */
#ifndef TRNTUNE_SIM_PLACE_SILICON_H
#define TRNTUNE_SIM_PLACE_SILICON_H

#include "sim/event.h"

/* How far the tensor engine has come towards its full speed. */
typedef struct sim_ramp {
    uint32_t level_ns;
    bool is_lifted;
} sim_ramp;

/* All zeroes at the start. */
typedef struct sim_silicon_state {
    sim_hold timelines[COST_TIMELINES];
    sim_hold banks[TARGET_PSUM_BANKS];
    sim_hold dma_engines[TARGET_DMA_ENGINES];
    sim_hold array_tiles[COST_ARRAY_TILES];
    sim_hold whole_array; /* the latest of those */
    sim_hold generators[2];
    sim_hold sbuf_port; /* where the vector engine and GpSimd share one */
    sim_hold psum_port; /* where the vector or scalar engine keeps the other out while it writes */
    sim_ramp ramp;
    uint32_t setup_keys[COST_TIMELINES];
} sim_silicon_state;

/* An engine keeps its own order, so within one only a result has to be waited for, and matmuls
 * accumulate at their issue rate. Transfers that are merely ordered are issued in that order. */
static inline uint64_t sim_silicon_edge(const cost_rules *rules, const sim_event *producer,
                                        bir_edge_kind kind, const cost_record *consumer) {
    if (producer->timeline == consumer->timeline) {
        if (consumer->timeline != ENGINE_DMA) {
            if (kind != BIR_EDGE_FLOW || producer->traits & consumer->traits & COST_MATMUL)
                return 0;
        } else if (kind == BIR_EDGE_ORDERED &&
                   !((producer->traits | consumer->traits) & COST_COLLECTIVE)) {
            return producer->ready;
        }
    }
    return sim_event_end(producer) + rules->semaphore_ns;
}

sim_wait sim_silicon_start(const sim_silicon_state *state, const cost_rules *rules,
                           const cost_record *cost, sim_wait ready);
void sim_silicon_place(sim_silicon_state *state, const cost_rules *rules, uint32_t id,
                       const cost_record *cost, sim_wait ready, sim_event *event);

#endif
