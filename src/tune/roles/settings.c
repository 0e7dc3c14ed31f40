/* Reads the flags of a tuner's role. */
#include "tune/roles/settings.h"

static bool read_folder(path_buffer *folder, const char *output, trn_error *error) {
    if (output && path_has_suffix(output, ".neff")) /* the vendor's flag names a file in it */
        return path_format(folder, error, "%.*s.", (int)(path_name(output) - output), output);
    return !output || path_format(folder, error, "%s", output);
}

bool tune_role_settings_read(tune_role_settings *settings, const trn_options *options,
                             const char *design_path, trn_error *error) {
    *settings =
        (tune_role_settings){.lists_designs = option_given(options, "internal-autotune-extraction"),
                             .searches = (option_given(options, "autotune") ||
                                          option_given(options, "internal-autotune")) &&
                                         !option_given(options, "no-internal-autotune"),
                             .samples = option_given(options, "random-design"),
                             .child_ids = option_text(options, "internal-autotune-subprocess"),
                             .design_path = design_path,
                             .log_path = option_text(options, "logfile"),
                             .compiler = option_text(options, "compiler")};
    settings->is_child = settings->child_ids || settings->lists_designs;
    if (!settings->is_child &&
        settings->searches + settings->samples + (settings->design_path != NULL) > 1)
        return error_usage(error, "give only one of --design, --random-design and --autotune");
    return option_integer(options, "random-design", 0, INT64_MAX, &settings->seed, error) &&
           read_folder(&settings->folder, option_text(options, "output"), error);
}
