#include "cost/settings.h"

const option_spec cost_options[] = {
    {.name = "model",
     .value = "vendor|silicon",
     .commands = "sim compile run check tune diff fit score",
     .help = "the cost model: the vendor compiler's, or one fitted to real chips (default)"},
    {.name = "ml-model-directory",
     .value = "DIR",
     .commands = "sim compile run check tune diff fit report score",
     .help = "a bundle from `trntune fit`, whose costs replace the model's"},
    {0},
};

bool cost_settings_read(cost_settings *settings, const trn_options *options, trn_error *error) {
    enum { VENDOR, SILICON };
    static const char *const names[] = {"vendor", "silicon", NULL};
    int model = SILICON;
    if (!option_choice(options, "model", names, &model, error))
        return false;
    *settings =
        (cost_settings){model == VENDOR, option_text(options, "ml-model-directory"), options};
    return true;
}
