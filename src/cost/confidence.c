/* How far to trust a prediction: a range from the measured errors in docs/accuracy.md, and
 * warnings where those measurements say little. */
#include "base/numeric.h"
#include "cost/oracle.h"

#include <math.h>

/* The vendor model's errors on the same measurements. */
#define VENDOR_RANGE_LOW 0.81
#define VENDOR_RANGE_HIGH 1.45

/* The doubtful parts of a prediction are taken to be right within these factors: guessed prices,
 * spills, and the time in which the busiest engine waits. The vendor's compiler has an allocator
 * and a scheduler of its own. */
#define GUESS_FACTOR 2.0
#define SPILL_FACTOR 1.5
#define STALL_FACTOR 1.25
#define NOTABLE_SHARE 0.05

static bool has_guessed_collectives(const cost_oracle *oracle, const bir_program *program) {
    for (uint32_t i = 0; i < program->instrs.count; i++) {
        const bir_instr *instr = &program->instrs.items[i];
        cost_record cost;
        if (bir_class_of(instr) == BIR_IS_COLLECTIVE && !bir_attrs_of(program, instr)->is_local &&
            cost_of(oracle, program, i, &cost, NULL) && cost.traits & COST_GUESSED)
            return true;
    }
    return false;
}

static void add_warnings(cost_range *range, const cost_oracle *oracle, const bir_program *program,
                         cost_prediction prediction) {
    double notable_ns = NOTABLE_SHARE * (double)prediction.latency_ns;
    if (oracle->target->core == CORE_V4)
        range->warnings[range->warning_count++] =
            "trn3 has been compared with microbenchmarks and only one whole kernel";
    if (has_guessed_collectives(oracle, program))
        range->warnings[range->warning_count++] =
            "the cost of these collectives is a guess that no measurement has checked";
    if ((double)prediction.guessed_ns > notable_ns)
        range->warnings[range->warning_count++] =
            "over 5% of the critical path is instructions whose cost is a guess, so the range is "
            "wider than usual";
    if ((double)prediction.spill_ns > notable_ns)
        range->warnings[range->warning_count++] =
            "the program spills, and the vendor's compiler may spill other tiles, so the range is "
            "wider than usual";
}

/* The latency, had each doubtful part of it been its factor longer (1) or shorter (-1). */
static double with_doubts(cost_prediction prediction, double direction) {
    uint64_t running_ns = prediction.latency_ns - MIN(prediction.launch_ns, prediction.latency_ns);
    uint64_t guessed_ns = MIN(prediction.guessed_ns, running_ns);
    uint64_t spill_ns = MIN(prediction.spill_ns, running_ns - guessed_ns);
    uint64_t stall_ns = running_ns - MIN(prediction.busiest_ns, running_ns);
    stall_ns = MIN(stall_ns, running_ns - guessed_ns - spill_ns);
    return (double)prediction.latency_ns + (double)guessed_ns * (pow(GUESS_FACTOR, direction) - 1) +
           (double)spill_ns * (pow(SPILL_FACTOR, direction) - 1) +
           (double)stall_ns * (pow(STALL_FACTOR, direction) - 1);
}

cost_range cost_confidence(const cost_oracle *oracle, const bir_program *program,
                           cost_prediction prediction) {
    cost_range range = {0};
    bool vendor = oracle->rules.vendor;
    double low = vendor ? VENDOR_RANGE_LOW : oracle->silicon.values[SILICON_RANGE_LOW];
    double high = vendor ? VENDOR_RANGE_HIGH : oracle->silicon.values[SILICON_RANGE_HIGH];
    add_warnings(&range, oracle, program, prediction);
    /* The vendor's figure leaves out the launch, which every measurement includes. */
    double launch_ns = vendor ? oracle->silicon.values[SILICON_LAUNCH_NS] : 0;
    range.low_ns = (uint64_t)(with_doubts(prediction, -1) * low);
    range.low_ns = MAX(range.low_ns, MIN(prediction.roofline_ns, prediction.latency_ns));
    range.high_ns = (uint64_t)(with_doubts(prediction, 1) * high + launch_ns);
    return range;
}
