/* The `vendor` model: the costs of PerfSim in neuronx-cc 2.24, as GrigoryEvko/crucible-notes
 * describes them. docs/vendor-model.md has the formulas. */
#ifndef TRNTUNE_COST_VENDOR_H
#define TRNTUNE_COST_VENDOR_H

#include "bir/program.h"
#include "cost/record.h"

enum {
    VENDOR_DMA_START_NS = 1300, /* the next transfer overlaps it */
    VENDOR_OVERLAP_NS = 100     /* an engine issues this long before its last event ends */
};

/* Our figures for what the vendor has not published. Rates are in cycles for each element of a
 * partition, and follow the instruction costs in AWS's nki.isa reference. */
typedef struct vendor_guesses {
    uint32_t base_cycles, pool_base_cycles;
    uint32_t f32_matmul_factor, double_row_divisor;
    double plain_rate, two_operand_rate, select_rate, bf16_reduce_rate, reciprocal_rate;
    uint32_t collective_start_ns, collective_bytes_per_ns;
    bool chooses_descriptors; /* for a DMA that names none, as the compiler has by then */
} vendor_guesses;

extern const vendor_guesses vendor_default_guesses;

/* A latency is the sum of these, each rounded down alone. */
typedef struct vendor_phases {
    uint64_t read_ns, execute_ns, drain_ns;
    uint8_t traits; /* COST_GUESSED or COST_UNPRICED */
} vendor_phases;

bool vendor_phases_of(const target *chip, const vendor_guesses *guesses, const bir_program *program,
                      uint32_t instr, vendor_phases *phases, trn_error *error);

/* As cost_oracle_price. */
bool vendor_price(const target *chip, const vendor_guesses *guesses, const bir_program *program,
                  uint32_t instr, cost_record *record, trn_error *error);

/* How long after its start an event lets the next one on its timeline begin. */
static inline uint32_t vendor_issue_ns(uint32_t duration, uint32_t timeline, uint32_t traits) {
    if (duration <= VENDOR_OVERLAP_NS)
        return duration;
    if (timeline == ENGINE_DMA)
        return duration >= VENDOR_DMA_START_NS ? duration - VENDOR_DMA_START_NS : duration;
    if (timeline >= COST_FIRST_STREAM || traits & COST_TRIGGER)
        return duration;
    return duration - VENDOR_OVERLAP_NS;
}

#endif
