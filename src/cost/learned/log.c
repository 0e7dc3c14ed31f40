/* Says, opcode by opcode, where a bundle's costs differ from the formula's. */
#include "bir/describe.h"
#include "cost/oracle.h"

typedef struct opcode_tally {
    uint64_t outcomes[LEARNED_OUTCOME_COUNT];
    uint64_t formula_ns, learned_ns;
    uint32_t widest, widest_formula_ns, widest_learned_ns; /* the largest difference */
} opcode_tally;

static void count(opcode_tally *tally, uint32_t instr, uint32_t formula_ns, uint32_t learned_ns) {
    tally->formula_ns += formula_ns;
    tally->learned_ns += learned_ns;
    if (llabs((long long)formula_ns - learned_ns) >=
        llabs((long long)tally->widest_formula_ns - tally->widest_learned_ns)) {
        tally->widest = instr;
        tally->widest_formula_ns = formula_ns;
        tally->widest_learned_ns = learned_ns;
    }
}

static void log_tally(const bir_program *program, const trn_options *options, bir_opcode opcode,
                      const opcode_tally *tally) {
    const char *name = bir_opcodes[opcode].name;
    const uint64_t *outcomes = tally->outcomes;
    if (outcomes[LEARNED_USED])
        log_message(options, TRN_LOG_DETAIL,
                    "%s: the bundle prices %llu at %llu ns, and the formula at %llu ns; they "
                    "differ most at %s (%u ns against %u ns)",
                    name, (unsigned long long)outcomes[LEARNED_USED],
                    (unsigned long long)tally->learned_ns, (unsigned long long)tally->formula_ns,
                    bir_instr_place(program, tally->widest).text, tally->widest_learned_ns,
                    tally->widest_formula_ns);
    if (outcomes[LEARNED_NO_CASE] || outcomes[LEARNED_OUT_OF_RANGE])
        log_message(options, TRN_LOG_DETAIL,
                    "%s: the formula prices %llu that the bundle has no model for, and %llu far "
                    "outside its training sizes",
                    name, (unsigned long long)outcomes[LEARNED_NO_CASE],
                    (unsigned long long)outcomes[LEARNED_OUT_OF_RANGE]);
}

void cost_log_learned(const cost_oracle *oracle, const bir_program *program,
                      const trn_options *options) {
    if (!oracle->learned.count || !log_wants_detail(options))
        return;
    cost_oracle formula = *oracle;
    formula.learned = (learned_model){0};
    opcode_tally tallies[BIR_OPCODE_COUNT] = {0};
    for (uint32_t i = 0; i < program->instrs.count; i++) {
        cost_record record;
        if (!cost_of(&formula, program, i, &record, NULL) || !record.latency_ns)
            continue;
        opcode_tally *tally = &tallies[program->instrs.items[i].opcode];
        uint32_t formula_ns = record.latency_ns;
        learned_outcome outcome =
            learned_price(&oracle->learned, oracle->rules.vendor, program, i, &record);
        tally->outcomes[outcome]++;
        if (outcome == LEARNED_USED)
            count(tally, i, formula_ns, record.latency_ns);
    }
    for (int opcode = 0; opcode < BIR_OPCODE_COUNT; opcode++)
        log_tally(program, options, opcode, &tallies[opcode]);
}
