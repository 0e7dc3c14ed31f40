/* Chooses the model behind an oracle. */
#include "cost/oracle.h"

#include "base/numeric.h"
#include "cost/learned/bundle.h"
#include "cost/silicon/price.h"

/* The vendor's figure for starting a vector instruction is unpublished. Its scheduler keeps
 * dependent instructions apart, so it must be near the chip's start and pipeline together. */
enum { SCHEDULING_BASE_CYCLES = 170 };

cost_oracle cost_oracle_of(const silicon_model *model) {
    return (cost_oracle){
        .target = model->chip,
        .name = "silicon",
        .rules = silicon_rules(model),
        .guesses = vendor_default_guesses,
        .silicon = *model,
    };
}

cost_oracle cost_vendor_oracle(const target *chip) {
    silicon_model constants = silicon_model_of(chip);
    cost_oracle oracle = cost_oracle_of(&constants);
    oracle.name = "vendor";
    oracle.rules = (cost_rules){.vendor = true, .shared_ports = chip->shared_ports};
    return oracle;
}

cost_oracle cost_scheduling_oracle(const cost_oracle *oracle) {
    if (oracle->rules.vendor)
        return *oracle;
    cost_oracle vendor = cost_vendor_oracle(oracle->target);
    vendor.learned = oracle->learned;
    vendor.guesses.chooses_descriptors = true;
    vendor.guesses.f32_matmul_factor = 1; /* as its logs show: see docs/vendor-model.md */
    vendor.guesses.base_cycles = SCHEDULING_BASE_CYCLES;
    return vendor;
}

double cost_peak_dma_bytes_per_ns(const cost_oracle *oracle) {
    double share = oracle->rules.vendor ? 1 : oracle->silicon.values[SILICON_DMA_SUSTAINED_SHARE];
    return target_dma_bytes_per_ns(oracle->target) * MAX(share, 1);
}

cost_oracle *cost_oracle_open(const cost_settings *settings, const target *chip, trn_error *error) {
    settings = settings ? settings : &(cost_settings){0};
    silicon_model constants = silicon_model_of(chip);
    learned_model learned = {0};
    const char *folder = settings->bundle;
    if (folder && !bundle_read(folder, &constants, &learned, error))
        return NULL;
    if (folder && settings->is_vendor && !learned.count)
        log_message(settings->log, TRN_LOG_WARNING,
                    "the bundle in %s holds only constants of the silicon model, which --model "
                    "vendor does not use",
                    folder);
    cost_oracle *oracle = malloc(sizeof *oracle);
    if (!oracle) {
        VEC_FREE(&learned);
        error_no_memory(error);
        return NULL;
    }
    *oracle = settings->is_vendor ? cost_vendor_oracle(chip) : cost_oracle_of(&constants);
    oracle->learned = learned;
    return oracle;
}

void cost_oracle_close(cost_oracle *oracle) {
    if (oracle)
        VEC_FREE(&oracle->learned);
    free(oracle);
}

bool cost_oracle_price(const cost_oracle *oracle, const bir_program *program, uint32_t instr,
                       cost_record *record, trn_error *error) {
    bool vendor = oracle->rules.vendor;
    if (vendor ? !vendor_price(oracle->target, &oracle->guesses, program, instr, record, error)
               : !silicon_price(&oracle->silicon, program, instr, record, error))
        return false;
    if (oracle->learned.count)
        learned_price(&oracle->learned, vendor, program, instr, record);
    return true;
}
