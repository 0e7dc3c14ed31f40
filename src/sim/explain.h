/* Where a simulation's time went, and what to change. Times and totals cover all its runs. */
#ifndef TRNTUNE_SIM_EXPLAIN_H
#define TRNTUNE_SIM_EXPLAIN_H

#include "sim/simulate.h"

/* What a stretch of the critical path is spent on: enumerator, key in the JSON. The first ones are
 * work on a timeline, by the engine's code. */
/* clang-format off */
#define SIM_CAUSES(X) \
    X(UNASSIGNED, "Unassigned") X(POOL, "Pool") X(ACTIVATION, "Activation") X(PE, "PE") \
    X(DMA, "DMA") X(DVE, "DVE") X(SP, "SP") X(BARRIER, "barrier") X(COLLECTIVE, "collective") \
    X(DATA, "waiting_for_data") X(REUSE, "buffer_reuse") X(BANK, "psum_bank") \
    X(DMA_START, "dma_start") X(QUEUE, "full_queue") X(PORT, "shared_port") \
    X(DESCRIPTORS, "descriptors") X(SEMAPHORE, "semaphore") X(LAUNCH, "launch")
#define SIM_CAUSE_ROW(id, key) SIM_CAUSE_##id,
/* clang-format on */

typedef enum sim_cause { SIM_CAUSES(SIM_CAUSE_ROW) SIM_CAUSE_COUNT } sim_cause;

extern const char *const sim_cause_names[SIM_CAUSE_COUNT];
extern const char *const sim_timeline_names[COST_TIMELINES];

/* An event of the critical path, and how much of one run it accounts for. */
typedef struct sim_link {
    uint32_t step;
    uint32_t ns;
} sim_link;

/* The time of one source line, or of one operator. */
typedef struct sim_share {
    uint32_t source; /* one of those that it stands for */
    uint64_t instructions;
    uint64_t critical_ns;
    uint64_t busy_ns[COST_TIMELINES];
    double flops, hbm_bytes;
} sim_share;

typedef VEC(sim_share) sim_shares;

typedef struct sim_finding {
    const char *kind; /* "small_dmas" */
    char *message;
    char *where;     /* "file:line", else an operator or a tensor */
    uint32_t source; /* 0 if it has none */
    uint64_t saving_ns;
    uint8_t *steps; /* a bit for each: those that the change is to */
} sim_finding;

typedef struct sim_explanation {
    uint64_t ideal_latency_ns;  /* with Anti edges ignored */
    uint64_t *ideal_segment_ns; /* of one run */
    double flops, hbm_bytes;
    uint64_t compute_bound_ns, memory_bound_ns; /* the roofline is the larger */
    uint64_t sbuf_bytes_per_partition;
    uint32_t psum_banks;
    uint64_t busy_ns[COST_TIMELINES]; /* on the core where it is most */
    uint64_t instructions[COST_TIMELINES];
    uint64_t causes_ns[SIM_CAUSE_COUNT]; /* they sum to the latency */
    uint64_t guessed_ns;                 /* of the critical path, at prices that are guesses */
    uint64_t spill_ns;                   /* of the DMA engines' busy time */
    VEC(sim_link) path;                  /* last event first */
    uint8_t *critical;                   /* a bit for each step */
    sim_shares lines, operators;         /* most critical time first */
    VEC(sim_finding) findings;           /* largest first */
} sim_explanation;

/* `sim` was run as SIM_EXPLAINABLE; its events are overwritten meanwhile, and then restored.
 * Call sim_explanation_free even after a failure. */
bool sim_explain(simulation *sim, sim_explanation *why, trn_error *error);
void sim_sort_findings(sim_explanation *why); /* the greatest saving first */
void sim_explanation_free(sim_explanation *why);

static inline bool sim_is_critical(const sim_explanation *why, uint32_t step) {
    return why->critical[step / 8] >> step % 8 & 1;
}

static inline bool sim_finding_has(const sim_finding *finding, uint32_t step) {
    return finding->steps && finding->steps[step / 8] >> step % 8 & 1;
}

#endif
