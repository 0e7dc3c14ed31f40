/* Walks a program past the judges. */
#include "check/rules/rules.h"

#include "bir/describe.h"
#include "bir/verify.h"
#include "check/rules/judge.h"

#include <stdio.h>
#include <string.h>

enum { LONG_KERNEL_INSTRUCTIONS = 500000, REMEMBERED_SOURCES = 512 };

static bool repeats(const bir_program *program, const bir_instr *earlier, const bir_instr *instr) {
    if (!earlier || earlier->source != instr->source || !bir_is_same_form(program, earlier, instr))
        return false;
    const bir_operand *ins = bir_ins(program, instr), *before = bir_ins(program, earlier);
    for (uint32_t i = 0; i < instr->in_count; i++) {
        if (ins[i].kind == BIR_IMMEDIATE && ins[i].value != before[i].value)
            return false;
    }
    return true;
}

static void judge_form(rule_judge *judge) {
    bir_opcode_class class = bir_class_of(judge->instr);
    judge_engines(judge);
    if (class == BIR_IS_MATMUL)
        judge_matmul(judge);
    else if (class == BIR_IS_DMA || class == BIR_IS_COLLECTIVE)
        judge_transfer(judge);
    else if (class == BIR_IS_COMPUTE)
        judge_operators(judge);
    judge_types(judge);
}

/* `preset` is NULL for a program whose places the verifier checks. */
static void judge_instructions(rule_judge *judge, rule_span *preset) {
    const bir_program *program = judge->program;
    const bir_instr *latest[REMEMBERED_SOURCES] = {0};
    VEC_FOREACH (instr, &program->instrs) {
        if (instr->opcode == BIR_OP_DECLARE || judge->is_refused)
            continue;
        judge->instr = instr;
        judge->attrs = bir_attrs_of(program, instr);
        judge->outs = bir_outs(program, instr);
        judge->ins = bir_ins(program, instr);
        judge->source = instr->source;
        const bir_instr **like = &latest[(instr->source * 8 + instr->opcode) % REMEMBERED_SOURCES];
        if (!repeats(program, *like, instr))
            judge_form(judge);
        *like = instr;
        if (preset)
            judge_places(judge, preset);
    }
}

static bool judge_noted_breaches(rule_judge *judge) {
    const bir_program *program = judge->program;
    for (uint32_t id = 0; id < intern_count(&program->breaches); id++) {
        const bir_breach *breach = intern_bytes(&program->breaches, id);
        const char *name = bir_string(program, breach->rule);
        rule_id rule = rule_find(name);
        if (rule == RULE_COUNT)
            return error_set(judge->error, "the front end names a rule '%s', and there is none",
                             name);
        judge->source = breach->source;
        rule_broken(judge, rule, "%s", bir_string(program, breach->detail));
    }
    return true;
}

/* A run-time loop is unrolled here, between barriers, and not by AWS's compiler. */
static void judge_length(rule_judge *judge) {
    const bir_program *program = judge->program;
    size_t count = 0;
    VEC_FOREACH (instr, &program->instrs) {
        if (instr->opcode == BIR_OP_ALL_ENGINE_BARRIER)
            return;
        if (instr->opcode != BIR_OP_DECLARE && ++count == LONG_KERNEL_INSTRUCTIONS)
            judge->source = instr->source;
    }
    if (count > LONG_KERNEL_INSTRUCTIONS)
        rule_broken(judge, RULE_long_kernel,
                    "the kernel unrolls to %zu instructions, so AWS's compiler will take many "
                    "minutes",
                    count);
}

static rule_judge judge_of(const bir_program *program, nki_release release, trn_error *error) {
    nki_release newest = program->is_legacy_kernel ? NKI_LAST_LEGACY : NKI_NEWEST;
    return (rule_judge){.program = program,
                        .chip = program->target ? program->target : target_default(),
                        .release = release == NKI_UNSTATED ? newest : release,
                        .error = error};
}

bool check_rules(const bir_program *program, nki_release release, const trn_options *log,
                 check_problems *problems, trn_error *error) {
    rule_judge judge = judge_of(program, release, error);
    judge.problems = problems;
    rule_span *preset = calloc(program->tensors.count + 1, sizeof *preset);
    bool ok = (preset || error_no_memory(error)) && judge_noted_breaches(&judge);
    if (ok) {
        judge_instructions(&judge, preset);
        judge_length(&judge);
    }
    VEC_FOREACH (warning, &judge.warnings.list)
        log_message(log, TRN_LOG_WARNING, "%s%s%s", warning->where, *warning->where ? ": " : "",
                    warning->message);
    check_problems_free(&judge.warnings);
    free(preset);
    return ok && !judge.is_refused && (!problems->failed || error_no_memory(error));
}

bool check_chip_can_run(const bir_program *program, nki_release release, trn_error *error) {
    rule_judge judge = judge_of(program, release, error);
    judge_instructions(&judge, NULL);
    return !judge.is_refused;
}
