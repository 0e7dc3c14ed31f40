#include "autotune/settings.h"

bool autotune_settings_read(autotune_settings *settings, const trn_options *options,
                            trn_error *error) {
    *settings = (autotune_settings){
        .space_file = option_text(options, "space"),
        .table_file = option_text(options, "table"),
        .log_file = option_text(options, "from-log"),
        .rewrites = option_given(options, "rewrite"),
        .objective = {option_text(options, "minimize"), option_text(options, "maximize")}};
    return compile_settings_read(&settings->compile, options, error) &&
           check_settings_read(&settings->check, options, error) &&
           tune_config_read(&settings->tuner, options, error);
}

void autotune_settings_free(autotune_settings *settings) {
    compile_settings_free(&settings->compile);
    check_settings_free(&settings->check);
    tune_config_free(&settings->tuner);
}
