#include "driver/own_command.h"

#include "base/numeric.h"
#include "driver/options.h"
#include "tune/options.h"

#include <dlfcn.h>
#include <string.h>

bool own_command_find_program(const compile_settings *settings, const char *given,
                              path_buffer *program, trn_error *error) {
    const char *chosen = settings->compiler ? settings->compiler : given;
    if (chosen)
        return process_find_program(program, chosen, error);
    /* A build tree, a wheel, lib/ and lib/<triplet>/. */
    static const char *const places[] = {".", "bin", "../bin", "../../bin"};
    Dl_info self;
    path_buffer binary;
    bool is_library =
        dladdr(tune_options, &self) && self.dli_fname && strstr(path_name(self.dli_fname), ".so");
    if (is_library ? realpath(self.dli_fname, binary.text) != NULL
                   : process_own_program(&binary, NULL)) {
        int folder_size = (int)(path_name(binary.text) - binary.text);
        for (size_t i = 0; i < COUNT_OF(places); i++)
            if (path_format(program, NULL, "%.*s%s/trntune", folder_size, binary.text, places[i]) &&
                process_find_program(program, program->text, NULL))
                return true;
    }
    return process_find_program(program, "trntune", error);
}

bool own_command_make(const char *given, const char *input, const compile_settings *settings,
                      words *command, trn_error *error) {
    path_buffer program, path;
    if (!own_command_find_program(settings, given, &program, error) ||
        !path_absolute(&path, input, error))
        return false;
    words_add_all(command, (const char *[]){program.text, path.text, NULL});
    return driver_option_flags(settings->options, "compile", NULL, command) ||
           error_no_memory(error);
}

bool own_command_lend(trn_tuner *tuner, const char *input, const compile_settings *settings,
                      trn_error *error) {
    if (trn_tuner_role(tuner) != TRN_ROLE_MAIN)
        return true;
    words command = {0};
    bool ok = own_command_make(NULL, input, settings, &command, error) &&
              tune_set_compile_command(tuner, command.items, error);
    words_free(&command);
    return ok;
}
