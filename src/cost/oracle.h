/* The latency oracle: what an instruction costs on a chip, under a model.
 * An oracle is pure and is only read once open, so threads may share it. */
#ifndef TRNTUNE_COST_ORACLE_H
#define TRNTUNE_COST_ORACLE_H

#include "bir/program.h"
#include "cost/learned/model.h"
#include "cost/record.h"
#include "cost/settings.h"
#include "cost/silicon/constants.h"
#include "cost/vendor.h"

typedef struct cost_oracle {
    const target *target;
    const char *name; /* of the model: "vendor" or "silicon" */
    cost_rules rules;
    vendor_guesses guesses;
    silicon_model silicon;
    learned_model learned; /* empty without a bundle */
} cost_oracle;

/* `settings` may be NULL. Returns NULL on failure. */
cost_oracle *cost_oracle_open(const cost_settings *settings, const target *chip, trn_error *error);
void cost_oracle_close(cost_oracle *oracle);

/* Oracles with no bundle, which need no closing. */
cost_oracle cost_oracle_of(const silicon_model *model);
cost_oracle cost_vendor_oracle(const target *chip);

/* What orders a program that `oracle` will time. The vendor's scheduler goes by the vendor's model,
 * and the chip then runs that order, stalls and all. The result borrows from `oracle`. */
cost_oracle cost_scheduling_oracle(const cost_oracle *oracle);

/* The most that the DMA engines of a core move together, under the oracle's model. */
double cost_peak_dma_bytes_per_ns(const cost_oracle *oracle);

/* With the option "verbose", logs where a bundle and the formula differ on `program`. */
void cost_log_learned(const cost_oracle *oracle, const bir_program *program,
                      const trn_options *options);

enum { COST_MOST_WARNINGS = 4 };

/* Four measurements in five are expected from `low_ns` to `high_ns`. */
typedef struct cost_range {
    uint64_t low_ns, high_ns;
    const char
        *warnings[COST_MOST_WARNINGS]; /* static text: where the prediction rests on little */
    size_t warning_count;
} cost_range;

typedef struct cost_prediction {
    uint64_t latency_ns, roofline_ns;
    uint64_t launch_ns;
    uint64_t busiest_ns; /* the busy time of the engine that has most */
    uint64_t spill_ns;   /* of the DMA engines' busy time */
    uint64_t guessed_ns; /* of the latency: what instructions marked COST_GUESSED account for */
} cost_prediction;

cost_range cost_confidence(const cost_oracle *oracle, const bir_program *program,
                           cost_prediction prediction);

/* The model's part of cost_of: `record` comes with its timeline, traits and banks, and leaves with
 * its times. The message of a failure need not name the instruction. */
bool cost_oracle_price(const cost_oracle *oracle, const bir_program *program, uint32_t instr,
                       cost_record *record, trn_error *error);

/* Fails for what the chip cannot do, and for an instruction that would take over 4 s. */
bool cost_of(const cost_oracle *oracle, const bir_program *program, uint32_t instr,
             cost_record *record, trn_error *error);

/* The same for an instruction that is not in the program but uses its tables. `operands` holds
 * the outs, the ins and the indices. */
bool cost_of_variant(const cost_oracle *oracle, const bir_program *program, bir_instr instr,
                     const bir_operand *operands, cost_record *record, trn_error *error);

/* Fills one record for each instruction, on up to `threads` threads (0: one for each processor).
 * Neither the records nor the error depend on that number. */
bool cost_prebake(const cost_oracle *oracle, const bir_program *program, unsigned threads,
                  cost_record *records, trn_error *error);

/* An operand of an instruction that has not been built. */
typedef struct cost_shape {
    bir_space space;
    bir_dtype dtype;
    int64_t partitions; /* 0: there is no such operand */
    int64_t elements;   /* in each partition */
    int64_t run;        /* how many of them lie side by side; 0 for all */
} cost_shape;

/* The operands are in the order of bir/opcode.h. */
typedef struct cost_sketch {
    bir_opcode opcode;
    engine engine;
    bir_attrs attrs; /* lists and strings are ignored */
    cost_shape out, ins[3];
} cost_sketch;

/* The price that cost_of would give. What it would refuse takes UINT32_MAX. */
cost_record cost_estimate(const cost_oracle *oracle, const cost_sketch *sketch);

#endif
