/* A first walk follows all that may reach a result. It gives the coverage, and clears most
 * programs. If it leaves a doubt, a second follows only what must, and names the lines. */
#include "check/check.h"

#include "base/numeric.h"
#include "bir/describe.h"
#include "bir/region.h"
#include "check/flow/walk.h"
#include "check/races.h"

#include <inttypes.h>

typedef struct checker {
    const bir_program *program;
    program_outline outline;
    byte_layout layout;
    bool *raced; /* by tensor. Which of its bytes were written depends on the race */
    check_problems *problems;
} checker;

static const char *name_of(const checker *self, uint32_t tensor) {
    return bir_string(self->program, self->program->tensors.items[tensor].name);
}

static uint64_t claimed_bytes(const claim_table *live, uint32_t tensor, claim_kind kind) {
    uint64_t bytes = 0;
    CLAIMS_FOREACH(each, live, tensor) {
        if (each->kind == kind)
            bytes += byte_set_size(&each->bytes);
    }
    return bytes;
}

static check_usage usage_of(const checker *self, const claim_table *live, uint32_t id) {
    const bir_tensor *tensor = &self->program->tensors.items[id];
    check_usage usage = {.size = bir_row_bytes(tensor) * bir_row_count(tensor)};
    if (tensor->input)
        usage.read = claimed_bytes(live, id, CLAIM_READ);
    if (live->tensors[id].is_scattered || self->outline.tensors[id].is_opaque)
        usage.written = usage.size;
    else if (self->outline.tensors[id].writer)
        usage.written = usage.size - claimed_bytes(live, id, CLAIM_RESULT);
    return usage;
}

/* A parameter that is read, or is not written at all, keeps its other bytes on purpose. So does one
 * that is handed back with most of them as they were, as a cache with a new entry is. */
static void check_filled(const checker *self, uint32_t id, check_usage usage) {
    const bir_tensor *tensor = &self->program->tensors.items[id];
    uint32_t writer = self->outline.tensors[id].writer;
    bool is_updated = tensor->is_returned && usage.written <= usage.size / 4;
    if (usage.written == usage.size || is_updated || tensor->contents || tensor->is_preset ||
        tensor->is_donated || (tensor->input && (usage.read > 0 || !writer)))
        return;
    bir_label where = writer ? bir_instr_line(self->program, writer - 1)
                             : bir_source_place(self->program, tensor->source);
    check_add(self->problems, CHECK_UNFILLED_OUTPUT, NULL, where.text,
              "%" PRIu64 " of the %" PRIu64 " bytes of the %s '%s' are never written",
              usage.size - usage.written, usage.size, tensor->input ? "output argument" : "result",
              name_of(self, id));
}

/* `number` counts from 1. One that a file gives may be anything. */
static void set_usage(checker *self, check_usages *usages, uint32_t number, check_usage usage) {
    if (number > 0 && number <= self->program->tensors.count &&
        budget_allocated(&self->layout.budget, VEC_RESIZE(usages, MAX(usages->count, number))))
        usages->items[number - 1] = usage;
}

static void check_arguments(checker *self, const claim_table *live, check_coverage *coverage) {
    for (uint32_t id = 0; id < self->program->tensors.count; id++) {
        const bir_tensor *tensor = &self->program->tensors.items[id];
        if (!tensor->input && !tensor->output)
            continue;
        check_usage usage = usage_of(self, live, id);
        set_usage(self, &coverage->parameters, tensor->input, usage);
        set_usage(self, &coverage->results, tensor->output, usage);
        if (tensor->output)
            check_filled(self, id, usage);
    }
}

static bool is_unwritten_read(const checker *self, uint32_t id, const claim *open) {
    const bir_tensor *tensor = &self->program->tensors.items[id];
    return open->kind == CLAIM_READ && open->overwriter == BIR_NONE && !tensor->input &&
           !tensor->contents && !tensor->is_preset && !self->raced[id];
}

static bool leaves_doubt(const checker *self, const claim_table *live) {
    for (uint32_t id = 0; id < self->program->tensors.count; id++) {
        CLAIMS_FOREACH(each, live, id) {
            if (is_unwritten_read(self, id, each))
                return true;
        }
    }
    return live->overwrites.count > 0;
}

static void report_overwrite(const checker *self, const overwrite *found) {
    const bir_program *program = self->program;
    const bir_operand *out = bir_outs(program, &program->instrs.items[found->overwriter]);
    check_add(self->problems, CHECK_OVERWRITTEN_TILE, NULL,
              bir_instr_line(program, found->overwriter).text,
              "writing '%s' overwrites bytes of '%s', which lies at the same address and is read "
              "afterwards at %s",
              name_of(self, out->tensor), name_of(self, found->tensor),
              bir_instr_line(program, found->reader).text);
}

static void report_reads(const checker *self, const claim_table *live, walk_summary summary) {
    for (uint32_t id = 0; id < self->program->tensors.count; id++) {
        CLAIMS_FOREACH(each, live, id) {
            if (is_unwritten_read(self, id, each))
                check_add(self->problems, CHECK_UNWRITTEN_READ, NULL,
                          bir_instr_line(self->program, each->reader).text,
                          "it reads %" PRIu64 " bytes of '%s' that nothing has written, and they "
                          "reach a result",
                          byte_set_size(&each->bytes), name_of(self, id));
        }
    }
    if (summary.unset_total_reader != BIR_NONE)
        check_add(self->problems, CHECK_UNWRITTEN_READ, NULL,
                  bir_instr_line(self->program, summary.unset_total_reader).text,
                  "it uses the engine's running reduction, which nothing has reset");
    for (size_t i = live->overwrites.count; i-- > 0;)
        report_overwrite(self, &live->overwrites.items[i]);
}

static bool walk(checker *self, claim_table *live, reach_mode mode, walk_summary *summary) {
    if (claims_open(live, &self->layout, &self->outline, mode))
        *summary = flow_walk(live);
    return !budget_is_spent(&self->layout.budget);
}

static void check_flow(checker *self, check_coverage *coverage) {
    claim_table live;
    walk_summary summary = {0};
    bool in_doubt = false;
    if (walk(self, &live, MAY_REACH, &summary)) {
        check_arguments(self, &live, coverage);
        coverage->matmul_products = summary.matmul_products;
        coverage->is_known = self->outline.is_whole;
        in_doubt = summary.unset_total_reader != BIR_NONE || leaves_doubt(self, &live);
    }
    claims_close(&live);
    if (!in_doubt)
        return;
    if (walk(self, &live, MUST_REACH, &summary))
        report_reads(self, &live, summary);
    claims_close(&live);
}

bool check_program(const bir_program *program, check_problems *problems, check_coverage *coverage,
                   trn_error *error) {
    checker self = {
        .program = program,
        .raced = calloc(program->tensors.count + 1, sizeof(bool)),
        .problems = problems,
    };
    bool ok =
        self.raced && outline_open(&self.outline, program) && layout_open(&self.layout, program);
    if (ok) {
        check_races(&self.layout, &self.outline, self.raced, problems);
        check_flow(&self, coverage);
    }
    layout_close(&self.layout);
    outline_close(&self.outline);
    free(self.raced);
    return (ok && !self.layout.budget.no_memory && !problems->failed) || error_no_memory(error);
}

void check_coverage_free(check_coverage *coverage) {
    VEC_FREE(&coverage->parameters);
    VEC_FREE(&coverage->results);
}

bool check_results_are_sound(const check_problems *problems, trn_error *error) {
    VEC_FOREACH (problem, &problems->list) {
        if (problem->kind != CHECK_RULE)
            return error_set(error, "%s%s%s: %s", problem->where, *problem->where ? ": " : "",
                             check_kind_names[problem->kind], problem->message);
    }
    return true;
}
