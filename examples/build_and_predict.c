/* Builds y = exp(x) for one tile with the C API, predicts it, and lists its events. */
#include <trntune/trntune.h>

#include <inttypes.h>
#include <stdio.h>

#define TYPE "\"dtype\": \"float32\""
#define SHAPE TYPE ", \"shape\": [128, 512]"
#define ACCESS "[{" TYPE ", \"ap\": [[512, 128], [1, 512]]}]"
#define OPERANDS "\"outs\": " ACCESS ", \"ins\": " ACCESS

enum { INPUT = 1, OUTPUT, TILE, LOAD, EXP, SAVE };
static const char *const definitions[] = {
    "{\"tensor\": \"x\", \"space\": \"DRAM\", \"input\": 1, " SHAPE "}",
    "{\"tensor\": \"y\", \"space\": \"DRAM\", \"input\": 2, " SHAPE "}",
    "{\"tensor\": \"tile\", \"space\": \"SB\", " SHAPE "}",
    "{\"opcode\": \"Load\", " OPERANDS "}",
    "{\"opcode\": \"Activation\", \"func\": \"Exp\", " OPERANDS "}",
    "{\"opcode\": \"Save\", " OPERANDS "}",
};

/* The tensors, then each instruction with the tensor and offset of its output and of its input. */
/* clang-format off */
static const int64_t words[] = {
    INPUT, OUTPUT, TILE,
    LOAD, TILE, 0, INPUT, 0,
    EXP, TILE, 0, TILE, 0,
    SAVE, OUTPUT, 0, TILE, 0,
};
/* clang-format on */

static trn_program *build(const trn_options *options, trn_error *error) {
    trn_builder *builder = trn_builder_new("exp", options, error);
    bool ok = builder != NULL;
    for (size_t i = 0; ok && i < sizeof definitions / sizeof *definitions; i++)
        ok = trn_builder_define(builder, definitions[i], NULL, 0, error);
    ok = ok && trn_builder_append(builder, words, sizeof words / sizeof *words, error);
    trn_program *program = ok ? trn_builder_finish(builder, options, error) : NULL;
    trn_builder_free(builder);
    return program;
}

int main(void) {
    trn_error error = {TRN_FAILED, "out of memory"};
    trn_options *options = trn_options_new();
    bool ok = options && trn_options_set(options, "model", "vendor", &error);
    trn_program *program = ok ? build(options, &error) : NULL;
    trn_prediction *prediction = program ? trn_predict(program, options, &error) : NULL;
    if (prediction) {
        trn_event event;
        for (size_t i = 0; trn_prediction_event(prediction, i, &event); i++)
            printf("%-10s on %-10s from %" PRIu64 " for %" PRIu64 " ns\n", event.opcode,
                   event.engine, event.start_ns, event.duration_ns);
        printf("%" PRIu64 " ns in all\n", trn_prediction_latency_ns(prediction));
    } else {
        fprintf(stderr, "%s\n", error.message);
    }
    int status = prediction ? 0 : (int)error.status;
    trn_prediction_free(prediction);
    trn_program_free(program);
    trn_options_free(options);
    return status;
}
