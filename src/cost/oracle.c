/* Chooses the model behind an oracle. */
#include "cost/oracle.h"

#include "cost/learned/bundle.h"
#include "cost/silicon/price.h"

const option_spec cost_options[] = {
    {.name = "model",
     .value = "vendor|silicon",
     .commands = "sim compile run check tune diff fit",
     .help = "the cost model: the vendor compiler's, or one fitted to real chips (default)"},
    {.name = "ml-model-directory",
     .value = "DIR",
     .commands = "sim compile run check tune diff fit report",
     .help = "a bundle from `trntune fit`, whose costs replace the model's"},
    {0},
};

enum { MODEL_VENDOR, MODEL_SILICON };
static const char *const model_names[] = {"vendor", "silicon", NULL};

cost_oracle cost_oracle_of(const silicon_model *model) {
    return (cost_oracle){
        .target = model->chip,
        .name = model_names[MODEL_SILICON],
        .rules = silicon_rules(model),
        .guesses = vendor_default_guesses,
        .silicon = *model,
    };
}

cost_oracle cost_vendor_oracle(const target *chip) {
    silicon_model constants = silicon_model_of(chip);
    cost_oracle oracle = cost_oracle_of(&constants);
    oracle.name = model_names[MODEL_VENDOR];
    oracle.rules = (cost_rules){.vendor = true, .shared_ports = chip->shared_ports};
    return oracle;
}

cost_oracle *cost_oracle_open(const trn_options *options, const target *chip, trn_error *error) {
    int model = MODEL_SILICON;
    if (!option_choice(options, "model", model_names, &model, error))
        return NULL;
    silicon_model constants = silicon_model_of(chip);
    learned_model learned = {0};
    const char *folder = option_text(options, "ml-model-directory");
    if (folder && !bundle_read(folder, &constants, &learned, error))
        return NULL;
    if (folder && model == MODEL_VENDOR && !learned.count)
        log_message(options, TRN_LOG_WARNING,
                    "the bundle in %s holds only constants of the silicon model, which --model "
                    "vendor does not use",
                    folder);
    cost_oracle *oracle = malloc(sizeof *oracle);
    if (!oracle) {
        VEC_FREE(&learned);
        error_no_memory(error);
        return NULL;
    }
    *oracle = model == MODEL_VENDOR ? cost_vendor_oracle(chip) : cost_oracle_of(&constants);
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
