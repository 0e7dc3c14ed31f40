/* Times the interpreter on a program with generated inputs, against OpenBLAS's sgemm on the same
 * cores, in turns.
 *
 *     bench_interpret INPUT [GIGAFLOPS [THREADS]]
 *
 * With GIGAFLOPS other than 0, it runs a sample of at most that much work. */
#include "bir/interpret.h"
#include "base/clock.h"
#include "base/parallel.h"
#include "base/rng.h"
#include "bir/element.h"
#include "driver/program.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>

enum { ROUNDS = 3, PEER_SIZE = 2048, CBLAS_ROW_MAJOR = 101, CBLAS_NO_TRANSPOSE = 111 };

typedef void sgemm_function(int order, int transpose_a, int transpose_b, int m, int n, int k,
                            float alpha, const float *a, int a_step, const float *b, int b_step,
                            float beta, float *c, int c_step);

typedef struct peer {
    sgemm_function *sgemm;
    float *matrices;
    const char *core;
} peer;

static bool open_peer(peer *blas, size_t threads, trn_error *error) {
    void *library = dlopen("libopenblas.so.0", RTLD_NOW);
    if (!library)
        return error_set(error, "OpenBLAS is not installed");
    ((void (*)(int))dlsym(library, "openblas_set_num_threads"))((int)threads);
    blas->core = ((const char *(*)(void))dlsym(library, "openblas_get_corename"))();
    blas->sgemm = (sgemm_function *)dlsym(library, "cblas_sgemm");
    size_t count = 3 * (size_t)PEER_SIZE * PEER_SIZE;
    if (!(blas->matrices = malloc(count * sizeof(float))))
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++)
        blas->matrices[i] = (float)(i % 7);
    return true;
}

static double time_peer(const peer *blas) {
    size_t count = (size_t)PEER_SIZE * PEER_SIZE;
    double start = clock_seconds();
    blas->sgemm(CBLAS_ROW_MAJOR, CBLAS_NO_TRANSPOSE, CBLAS_NO_TRANSPOSE, PEER_SIZE, PEER_SIZE,
                PEER_SIZE, 1, blas->matrices, PEER_SIZE, blas->matrices + count, PEER_SIZE, 0,
                blas->matrices + 2 * count, PEER_SIZE);
    double seconds = clock_seconds() - start;
    /* Its threads spin for a while after a call, and would slow ours. */
    nanosleep(&(struct timespec){.tv_nsec = 300000000}, NULL);
    return seconds;
}

/* Small numbers of both signs, which repeat. */
static bool make_input(const bir_program *program, const bir_tensor *tensor, npy_array *array,
                       trn_error *error) {
    double numbers[1021];
    rng random = {tensor->input};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        numbers[i] = (rng_unit(&random) - 0.5) / 16;
    npy_array form = bir_array_form(program, tensor);
    size_t size = form.item_size;
    if (!npy_new(array, form.kind, size, form.shape, form.rank, error))
        return false;
    size_t step = sizeof numbers / sizeof *numbers / bir_numbers_per_element(tensor->dtype);
    for (size_t first = 0; first < array->count; first += step)
        bir_elements_encode(tensor->dtype, numbers,
                            step < array->count - first ? step : array->count - first,
                            (char *)array->data + first * size);
    return true;
}

static double matmul_flops(const bir_program *program) {
    double flops = 0;
    VEC_FOREACH (instr, &program->instrs) {
        if (bir_class_of(instr) != BIR_IS_MATMUL || instr->in_count < 2)
            continue;
        const bir_pattern *moving = bir_pattern_of(program, bir_ins(program, instr));
        flops += 2 * (double)moving->partitions * (double)moving->elements *
                 (double)bir_pattern_of(program, bir_outs(program, instr))->partitions;
    }
    return flops;
}

static bool race(const bir_program *program, const bir_run *run, const peer *blas,
                 trn_error *error) {
    double work, ours = INFINITY, theirs = INFINITY;
    if (!bir_sample_work(program, run->sample, &work, error))
        return false;
    for (int round = 0; round < ROUNDS; round++) {
        theirs = fmin(theirs, time_peer(blas));
        bir_results results;
        double start = clock_seconds();
        if (!bir_interpret(program, run, &results, error))
            return false;
        ours = fmin(ours, clock_seconds() - start);
        bir_results_free(&results);
    }
    double peer_rate = 2 * pow(PEER_SIZE, 3) / theirs, rate = matmul_flops(program) / ours;
    printf("threads             %zu\n", run->threads);
    printf("run                 %.3f s, for work estimated at %.1f GFLOP\n", ours, work / 1e9);
    printf("sgemm (%-10s)  %.1f GFLOP/s\n", blas->core, peer_rate / 1e9);
    if (!run->sample)
        printf("matmuls of the run  %.1f GFLOP/s, %.0f%% of sgemm\n", rate / 1e9,
               100 * rate / peer_rate);
    return true;
}

static bool choose(const bir_program *program, double work, bir_sample *sample, trn_error *error) {
    double start = clock_seconds();
    bool ok = bir_sample_choose(program, &(bir_sample_request){.work = work}, sample, error);
    uint64_t elements = 0;
    VEC_FOREACH (range, sample) {
        elements += range->count;
    }
    printf("choosing a sample   %.3f s, for %.0f elements\n", clock_seconds() - start,
           (double)elements);
    return ok;
}

static bool measure(const bir_program *program, double work, size_t threads, trn_error *error) {
    npy_array *inputs = calloc(program->tensors.count + 1, sizeof *inputs);
    bir_sample sample = {0};
    bir_run run = {.inputs = inputs, .threads = threads, .sample = work > 0 ? &sample : NULL};
    peer blas = {0};
    bool ok = (inputs || error_no_memory(error)) && open_peer(&blas, threads, error);
    VEC_FOREACH (tensor, &program->tensors) {
        run.input_count += tensor->input != 0;
        ok = ok &&
             (!tensor->input || make_input(program, tensor, &inputs[tensor->input - 1], error));
    }
    ok = ok && (!run.sample || choose(program, work, &sample, error)) &&
         race(program, &run, &blas, error);
    for (size_t i = 0; inputs && i < run.input_count; i++)
        npy_free(&inputs[i]);
    free(inputs);
    free(blas.matrices);
    VEC_FREE(&sample);
    return ok;
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 4) {
        fputs("usage: bench_interpret INPUT [GIGAFLOPS [THREADS]]\n", stderr);
        return 2;
    }
    double work = argc > 2 ? strtod(argv[2], NULL) * 1e9 : 0;
    size_t threads = argc > 3 ? strtoul(argv[3], NULL, 10) : parallel_cores();
    trn_error error = {0};
    trn_program *program = trn_program_load(argv[1], NULL, &error);
    bool ok = program && measure(program->bir, work, threads, &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    trn_program_free(program);
    return !ok;
}
