#include "kernel/settings.h"

#include "base/limits.h"

#include <inttypes.h>
#include <string.h>

#define COMMANDS "sim compile run check tune diff score"

const option_spec kernel_options[] = {
    {.name = "arg",
     .value = "VALUE",
     .commands = COMMANDS,
     .repeats = true,
     .help = "a kernel's next argument: 'bf16[4096,1024]', or a Python literal"},
    {.name = "param",
     .value = "NAME=VALUE",
     .commands = COMMANDS,
     .repeats = true,
     .help = "a kernel's keyword argument; tune tries each of NAME=V1,V2,..."},
    {.name = "grid",
     .value = "N",
     .commands = COMMANDS,
     .help = "the LNC, 1 or 2, of a graph or kernel; or a legacy kernel's launch grid"},
    {.name = "kernel",
     .value = "NAME=FILE.py::FUNCTION",
     .commands = COMMANDS,
     .repeats = true,
     .help = "the body of an NKI call in a graph; NAME= may be left out if there is one kernel"},
    {.name = "trip-count",
     .value = "N",
     .commands = COMMANDS,
     .help = "iterations of each loop whose bound is known only on the chip"},
    {.name = "disable-dge",
     .commands = COMMANDS,
     .help = "make a kernel's DMA descriptors ahead of time"},
    {.name = "save-tile",
     .value = "[FILE:]LINE",
     .commands = "run",
     .repeats = true,
     .help = "also save each tile that this line of a kernel writes, as tile0.npy, ..."},
    {0}};

static bool is_whole(const kernel_settings *settings, trn_error *error) {
    return !(settings->arguments.failed || settings->parameters.failed ||
             settings->offered_parameters.failed || settings->grid.failed ||
             settings->watched_lines.failed || settings->bodies.failed) ||
           error_no_memory(error);
}

bool kernel_settings_read(kernel_settings *settings, const trn_options *options, trn_error *error) {
    *settings = (kernel_settings){.has_trip_count = option_given(options, "trip-count"),
                                  .disables_dge = option_given(options, "disable-dge")};
    option_list(options, "arg", &settings->arguments);
    option_list(options, "param", &settings->parameters);
    option_list(options, "grid", &settings->grid);
    option_list(options, "save-tile", &settings->watched_lines);
    option_list(options, "kernel", &settings->bodies);
    return option_integer(options, "trip-count", 0, LIMIT_INSTRUCTIONS, &settings->trip_count,
                          error) &&
           is_whole(settings, error);
}

bool kernel_settings_copy(const kernel_settings *from, kernel_settings *copy, trn_error *error) {
    *copy = *from;
    copy->arguments = words_copy(&from->arguments);
    copy->parameters = words_copy(&from->parameters);
    copy->offered_parameters = words_copy(&from->offered_parameters);
    copy->grid = words_copy(&from->grid);
    copy->watched_lines = words_copy(&from->watched_lines);
    copy->bodies = words_copy(&from->bodies);
    return is_whole(copy, error);
}

void kernel_settings_free(kernel_settings *settings) {
    words_free(&settings->arguments);
    words_free(&settings->parameters);
    words_free(&settings->offered_parameters);
    words_free(&settings->grid);
    words_free(&settings->watched_lines);
    words_free(&settings->bodies);
}

size_t kernel_name_length(const char *body) {
    size_t length = strcspn(body, "=/:");
    return body[length] == '=' ? length : 0;
}

static void write_each(words *command, const char *name, const words *values) {
    for (size_t i = 0; i < values->count; i++)
        words_format(command, "%s=%s", name, values->items[i]);
}

void kernel_settings_write(const kernel_settings *settings, words *command) {
    write_each(command, "arg", &settings->arguments);
    write_each(command, "param", &settings->parameters);
    write_each(command, "internal-offered-param", &settings->offered_parameters);
    write_each(command, "grid", &settings->grid);
    write_each(command, "save-tile", &settings->watched_lines);
    if (settings->has_trip_count)
        words_format(command, "trip-count=%" PRId64, settings->trip_count);
    if (settings->disables_dge)
        words_add(command, "disable-dge=");
    if (settings->observations_file)
        words_format(command, "internal-observations=%s", settings->observations_file);
    if (settings->imports_digest_file)
        words_format(command, "internal-imports-digest=%s", settings->imports_digest_file);
}
