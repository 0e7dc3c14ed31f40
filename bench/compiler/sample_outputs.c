/* Interprets as much of a compiled graph as a few of its stores need, for bench/compiler/check.py.
 *
 *     bench_sample_outputs BIR STORES VALUES.npy COMPUTED.npy INPUT.npy...
 *
 * It writes the first result, and which of its elements were computed. */
#include "bir/interpret.h"
#include "driver/program.h"

#include <stdio.h>
#include <stdlib.h>

enum { FIRST_INPUT = 5 };

static bool write_result(const bir_result *result, char **argv, trn_error *error) {
    npy_array computed = result->array;
    computed.kind = 'b';
    computed.item_size = sizeof(bool);
    computed.data = result->computed;
    return npy_write(argv[3], &result->array, error) && npy_write(argv[4], &computed, error);
}

static bool sample(const trn_program *program, char **argv, size_t count, trn_error *error) {
    npy_array *inputs = calloc(count + 1, sizeof *inputs);
    if (!inputs)
        return error_no_memory(error);
    size_t read = 0;
    while (read < count && npy_read(argv[FIRST_INPUT + read], &inputs[read], error))
        read++;
    bir_sample_request request = {.stores = strtoul(argv[2], NULL, 10)};
    bir_sample chosen = {0};
    bir_run run = {.inputs = inputs, .input_count = count, .sample = &chosen};
    bir_results results = {0};
    bool ok = read == count && bir_sample_choose(program->bir, &request, &chosen, error) &&
              bir_interpret(program->bir, &run, &results, error) &&
              write_result(&results.items[0], argv, error);
    bir_results_free(&results);
    VEC_FREE(&chosen);
    while (read > 0)
        npy_free(&inputs[--read]);
    free(inputs);
    return ok;
}

int main(int argc, char **argv) {
    if (argc < FIRST_INPUT || strtoul(argv[2], NULL, 10) == 0) {
        fputs("usage: bench_sample_outputs BIR STORES VALUES.npy COMPUTED.npy INPUT.npy...\n",
              stderr);
        return 2;
    }
    trn_error error = {0};
    trn_program *program = trn_program_load(argv[1], NULL, &error);
    bool ok = program && sample(program, argv, (size_t)argc - FIRST_INPUT, &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    trn_program_free(program);
    return !ok;
}
