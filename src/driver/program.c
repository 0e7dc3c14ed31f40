/* Loads, saves and frees the public trn_program. */
#include "driver/program.h"

#include "base/ledger.h"
#include "base/path.h"
#include "bir/json.h"
#include "driver/passes.h"
#include "kernel/builder.h"

#include <string.h>

trn_program *program_wrap(bir_program *bir, const char *name, input_kind kind, trn_error *error) {
    trn_program *program = malloc(sizeof *program);
    char *copy = strdup(name);
    if (program && copy) {
        *program = (trn_program){.input = copy, .kind = kind, .bir = bir};
        return program;
    }
    free(program);
    free(copy);
    bir_program_free(bir);
    error_no_memory(error);
    return NULL;
}

static trn_program *finish(compilation *job, bool compiled, trn_error *error) {
    trn_program *program = NULL;
    if (compiled) {
        program = program_wrap(job->bir, job->input, job->kind, error);
        job->bir = NULL;
    }
    if (program) {
        program->graph = job->graph;
        job->graph = NULL;
        program->isolated = job->isolated;
        job->isolated = (isolated_nodes){0};
        program->hbm = job->hbm;
        program->whole_loops = job->whole_loops;
        job->whole_loops = NULL;
        program->kernels = job->kernels;
        job->kernels = (callees){0};
        program->problems = job->problems;
        program->coverage = job->coverage;
        program->traced_instructions = job->traced_instructions;
        program->call = job->call;
        program->call.observations_file = program->call.imports_digest_file = NULL;
        job->call = (kernel_settings){0};
        job->problems = (check_problems){0};
        job->coverage = (check_coverage){0};
    }
    compilation_free(job);
    return program;
}

trn_program *program_compile_loops(bir_program *bir, const char *name,
                                   const compile_settings *settings, trn_error *error) {
    compilation job = {.input = name, .settings = settings};
    return finish(&job, compilation_adopt(&job, bir, error) && passes_run(&job, 1, error), error);
}

trn_program *trn_builder_finish(trn_builder *builder, const trn_options *options,
                                trn_error *error) {
    compile_settings settings;
    bir_program *loops = compile_settings_read(&settings, options, error)
                             ? builder_take_loops(builder, error)
                             : NULL;
    trn_program *program =
        loops ? program_compile_loops(loops, builder->name, &settings, error) : NULL;
    compile_settings_free(&settings);
    return program;
}

trn_program *program_load(const char *reference, const compile_settings *settings,
                          trn_error *error) {
    compilation job = {.input = reference, .settings = settings};
    trn_program *program = finish(&job, passes_run(&job, 0, error), error);
    bool may_compile_again = program && (program->kind == INPUT_KERNEL || program->whole_loops ||
                                         (program->graph && program->graph->assumes_trips));
    if (!may_compile_again || (program->options = options_copy(settings->options, error)))
        return program;
    trn_program_free(program);
    return NULL;
}

trn_program *trn_program_load(const char *reference, const trn_options *options, trn_error *error) {
    compile_settings settings;
    trn_program *program = compile_settings_read(&settings, options, error)
                               ? program_load(reference, &settings, error)
                               : NULL;
    compile_settings_free(&settings);
    return program;
}

bool program_compile_whole(const trn_program *program, trn_program **whole, trn_error *error) {
    *whole = NULL;
    if (!program->whole_loops)
        return true;
    compile_settings settings;
    bir_program *loops = NULL;
    if (compile_settings_read(&settings, program->options, error) &&
        ((loops = bir_program_clone(program->whole_loops)) || error_no_memory(error))) {
        settings.design_file = settings.printed_pass = NULL;
        *whole = program_compile_loops(loops, program->input, &settings, error);
    }
    compile_settings_free(&settings);
    if (*whole) {
        (*whole)->kind = program->kind;
        (*whole)->graph = program->graph;
        (*whole)->kernels = program->kernels;
        (*whole)->borrows_graph = true;
    }
    return *whole != NULL;
}

trn_program *program_load_for(const trn_program *origin, const graph_argument *arguments,
                              size_t count, trn_error *error) {
    compile_settings settings;
    bool ok = compile_settings_read(&settings, origin->options, error);
    settings.keeps_repeats = true;
    settings.graph.arguments = arguments;
    settings.graph.argument_count = count;
    compilation job = {.input = origin->input, .settings = &settings};
    trn_program *program = finish(&job, ok && passes_run(&job, 0, error), error);
    compile_settings_free(&settings);
    return program;
}

trn_program *program_load_compiled(const char *folder, input_kind source,
                                   const trn_options *options, trn_error *error) {
    path_buffer path;
    trn_program *program = path_join(&path, folder, "bir.json", error)
                               ? trn_program_load(path.text, options, error)
                               : NULL;
    if (program)
        program->kind = source;
    return program;
}

void trn_program_free(trn_program *program) {
    if (!program)
        return;
    bir_program_free(program->bir);
    bir_program_free(program->whole_loops);
    if (!program->borrows_graph) {
        graph_free(program->graph);
        isolated_nodes_free(&program->isolated);
        callees_free(&program->kernels);
    }
    check_problems_free(&program->problems);
    check_coverage_free(&program->coverage);
    trn_options_free(program->options);
    kernel_settings_free(&program->call);
    free(program->input);
    free(program);
}

static bool write_bir(const void *bir, const char *path, trn_error *error) {
    return bir_json_write(bir, path, error);
}

bool trn_program_save(const trn_program *program, const char *path, trn_error *error) {
    trn_program *whole;
    bool ok = program_compile_whole(program, &whole, error) &&
              ledger_write_named(path, write_bir, (whole ? whole : program)->bir, NULL, error);
    trn_program_free(whole);
    return ok;
}
