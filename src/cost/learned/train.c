/* Least absolute deviations, one line for each case. Contention and first-use stalls make some
 * timings several times too long, which would drag least squares far from the rest.
 *
 * For the errors, the sizes of a case are dealt into folds in turn, and each fold is predicted by a
 * line fitted to the others. A case whose line then does worse than the formula keeps the formula.
 */
#include "cost/learned/train.h"

#include "base/numeric.h"
#include "base/statistics.h"

#include <math.h>
#include <string.h>

enum { FOLDS = 5, NO_FOLD = -1, REWEIGHTINGS = 60 };

/* The samples of one case, by size, and the fold of each. */
typedef struct case_samples {
    const learned_sample *items;
    const int *folds;
    size_t count;
} case_samples;

typedef VEC(double) error_list;

static int compare_samples(const void *left, const void *right) {
    const learned_sample *a = left, *b = right;
    int order = learned_case_compare(&a->key, &b->key);
    if (order == 0)
        order = (a->size > b->size) - (a->size < b->size);
    return order ? order : (a->ns > b->ns) - (a->ns < b->ns);
}

/* One step of weighted least squares. Neither the base nor the slope may be negative. */
static void refit(const case_samples *samples, int left_out, bool first, learned_line *line) {
    double w = 0, x = 0, y = 0, xx = 0, xy = 0;
    for (size_t i = 0; i < samples->count; i++) {
        const learned_sample *s = &samples->items[i];
        if (samples->folds[i] == left_out)
            continue;
        double residual = fabs(s->ns - line->base_ns - line->ns_per_size * s->size);
        double weight = 1 / (s->ns * (first ? s->ns : fmax(residual, 0.05)));
        w += weight;
        x += weight * s->size;
        y += weight * s->ns;
        xx += weight * s->size * s->size;
        xy += weight * s->size * s->ns;
    }
    bool one_size = line->least_size == line->most_size;
    line->ns_per_size = one_size ? 0 : fmax((w * xy - x * y) / (w * xx - x * x), 0);
    line->base_ns = (y - line->ns_per_size * x) / w;
    if (line->base_ns < 0)
        *line = (learned_line){line->key, line->least_size, line->most_size, 0, xy / xx};
}

static bir_dtype dtype_of(uint8_t bytes) {
    return bytes == 1 ? BIR_FLOAT8_E4 : bytes == 2 ? BIR_BFLOAT16 : BIR_FLOAT32;
}

/* What a trace would show under a model: a DMA packet is one engine's time on the wire. */
static double formula_ns(const cost_oracle *oracle, const learned_case *key, double size) {
    int64_t elements = (int64_t)fmin(ceil(size), INT32_MAX);
    if (key->opcode == BIR_OP_DMA_COPY) {
        cost_sketch packet = {BIR_OP_LOAD, ENGINE_DMA,
                              .out = {BIR_SBUF, BIR_BFLOAT16, 1, ceil_div(elements, 2), 0}};
        packet.ins[0] = packet.out;
        packet.ins[0].space = BIR_DRAM;
        return cost_estimate(oracle, &packet).issue_ns;
    }
    cost_shape in = {BIR_SBUF, dtype_of(key->in_bytes), TARGET_PARTITIONS, elements, 0};
    cost_sketch sketch = {key->opcode, key->engine, .out = in, .ins = {in}};
    sketch.out.dtype = dtype_of(key->out_bytes);
    if (key->engine == ENGINE_PE) {
        sketch.out.space = BIR_PSUM;
        sketch.attrs.is_transpose = key->variant;
    } else if (key->opcode == BIR_OP_TENSOR_TENSOR || key->variant) {
        sketch.attrs.is_scalar_tensor_tensor = key->variant;
        sketch.ins[1] = in;
    }
    sketch.ins[0].space = key->from_psum ? BIR_PSUM : BIR_SBUF;
    return cost_estimate(oracle, &sketch).latency_ns;
}

static learned_line fit_line(const case_samples *samples, int left_out,
                             const cost_oracle *silicon) {
    learned_line line = {.key = samples->items->key, .least_size = INFINITY};
    for (size_t i = 0; i < samples->count; i++) {
        if (samples->folds[i] != left_out) {
            line.least_size = fmin(line.least_size, samples->items[i].size);
            line.most_size = fmax(line.most_size, samples->items[i].size);
        }
    }
    for (int step = 0; step < REWEIGHTINGS; step++)
        refit(samples, left_out, step == 0, &line);
    double size = line.most_size;
    if (size > 0 && size == line.least_size) { /* one size says nothing of the slope */
        double growth =
            formula_ns(silicon, &line.key, 2 * size) - formula_ns(silicon, &line.key, size);
        line.ns_per_size = fmin(fmax(growth, 0), line.base_ns) / size;
        line.base_ns -= line.ns_per_size * size;
    }
    return line;
}

/* Appends to each model's list its errors on the folds of one case. */
static bool test_case(const case_samples *samples, const cost_oracle *silicon,
                      const cost_oracle *vendor, error_list *errors) {
    if (samples->items[0].size == samples->items[samples->count - 1].size)
        return true;
    for (int fold = 0; fold < FOLDS; fold++) {
        learned_line line = fit_line(samples, fold, silicon);
        const learned_model model = {&line, 1, 1};
        for (size_t i = 0; i < samples->count; i++) {
            const learned_sample *s = &samples->items[i];
            if (samples->folds[i] != fold)
                continue;
            double ns[TRAINED_MODELS];
            ns[TRAINED_BUNDLE] = ns[TRAINED_SILICON] = formula_ns(silicon, &s->key, s->size);
            ns[TRAINED_VENDOR] = formula_ns(vendor, &s->key, s->size);
            learned_duration(&model, &s->key, s->size, &ns[TRAINED_BUNDLE]);
            for (int m = 0; m < TRAINED_MODELS; m++) {
                if (!VEC_PUSH(&errors[m], fabs(floor(ns[m]) / s->ns - 1)))
                    return false;
            }
        }
    }
    return true;
}

/* Of the errors from `first` on, which get sorted. */
static training_error summary_of(bir_opcode opcode, error_list *lists, size_t first) {
    training_error summary = {.opcode = opcode, .samples = lists->count - first};
    for (int m = 0; summary.samples > 0 && m < TRAINED_MODELS; m++) {
        double *values = lists[m].items + first;
        summary.median[m] = statistics_quantile(values, summary.samples, 0.5);
        for (size_t i = 0; i < summary.samples; i++)
            summary.mean[m] += values[i] / (double)summary.samples;
    }
    return summary;
}

static bool summarise(bir_opcode opcode, error_list *lists, size_t first, training_report *report) {
    return lists->count == first || VEC_PUSH(&report->errors, summary_of(opcode, lists, first));
}

/* By the median or the mean of the errors from `first` on, which get sorted. */
static bool is_worse_than_formula(error_list *lists, size_t first) {
    training_error own = summary_of(BIR_OP_UNKNOWN, lists, first);
    return own.median[TRAINED_BUNDLE] > own.median[TRAINED_SILICON] ||
           own.mean[TRAINED_BUNDLE] > own.mean[TRAINED_SILICON];
}

/* Takes out any line of that case, and returns its place. */
static size_t remove_line(learned_model *model, const learned_case *key) {
    size_t at = 0;
    while (at < model->count && learned_case_compare(&model->items[at].key, key) < 0)
        at++;
    if (at < model->count && learned_case_compare(&model->items[at].key, key) == 0)
        memmove(&model->items[at], &model->items[at + 1],
                (--model->count - at) * sizeof *model->items);
    return at;
}

static bool put_line(learned_model *model, learned_line line) {
    size_t at = remove_line(model, &line.key);
    if (!VEC_PUSH(model, line))
        return false;
    memmove(&model->items[at + 1], &model->items[at], (model->count - 1 - at) * sizeof line);
    model->items[at] = line;
    return true;
}

/* `first` is where the errors of the line's case start. */
static bool adopt_if_better(learned_model *model, learned_line line, error_list *lists,
                            size_t first, training_report *report) {
    if (!is_worse_than_formula(lists, first))
        return put_line(model, line);
    remove_line(model, &line.key);
    for (size_t i = first; i < lists->count; i++)
        lists[TRAINED_BUNDLE].items[i] = lists[TRAINED_SILICON].items[i];
    report->formulas_kept++;
    return true;
}

/* The run of samples that share the case of the first, with their folds dealt. */
static case_samples take_case(const learned_sample *first, size_t left, int *folds) {
    case_samples taken = {first, folds, 1};
    folds[0] = 0;
    for (size_t i = 1; i < left && !learned_case_compare(&first[i].key, &first->key); i++) {
        folds[i] = (folds[i - 1] + (first[i].size != first[i - 1].size)) % FOLDS;
        taken.count++;
    }
    return taken;
}

bool learned_train(learned_samples *samples, silicon_model *constants, learned_model *model,
                   training_report *report, trn_error *error) {
    learned_sample *items = samples->list.items;
    size_t count = samples->list.count, opcode_start = 0;
    if (count == 0)
        return true;
    qsort(items, count, sizeof *items, compare_samples);
    const cost_oracle silicon = cost_oracle_of(constants),
                      vendor = cost_vendor_oracle(constants->chip);
    error_list lists[TRAINED_MODELS] = {0};
    int *folds = malloc(count * sizeof *folds);
    bool done = folds != NULL;
    for (size_t at = 0; done && at < count;) {
        case_samples taken = take_case(&items[at], count - at, folds);
        learned_line line = fit_line(&taken, NO_FOLD, &silicon);
        size_t case_start = lists->count;
        if (line.key.opcode == BIR_OP_LOAD_ACT_FUNC_SET)
            silicon_model_clamp(constants, SILICON_ACTIVATION_TABLE_NS, round(line.base_ns));
        else
            done = test_case(&taken, &silicon, &vendor, lists) &&
                   adopt_if_better(model, line, lists, case_start, report);
        at += taken.count;
        if (done && (at == count || items[at].key.opcode != line.key.opcode)) {
            done = summarise(line.key.opcode, lists, opcode_start, report);
            opcode_start = lists->count;
        }
    }
    done = done && summarise(BIR_OP_UNKNOWN, lists, 0, report);
    for (int m = 0; m < TRAINED_MODELS; m++)
        VEC_FREE(&lists[m]);
    free(folds);
    return done || error_no_memory(error);
}
