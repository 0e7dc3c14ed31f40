#include "kernel/roll/write.h"

#include "bir/build.h"
#include "kernel/roll/condition.h"
#include "kernel/roll/families.h"
#include "kernel/roll/signature.h"

typedef struct writer {
    scratch_arena *memory, *working;
    roll_trace *trace;
    bir_program *rolled;
    roll_member *members;
    uint32_t *written; /* by instruction of the trace: what a statement's first instance became */
    roll_sample *samples;
    size_t capacity;
    bir_expr indices[ROLL_MOST_DEPTH];
} writer;

static roll_sample *room_for(writer *w, size_t count) {
    if (count > w->capacity) {
        w->capacity = 2 * count;
        w->samples = SCRATCH_NEW(w->memory, roll_sample, w->capacity);
    }
    return w->samples;
}

/* Whether it fits in each execution of the loop at `level`, taken alone. */
static bool fits_within(writer *w, roll_fit all, roll_fitter *fitter, int level) {
    roll_fit part = all;
    for (const roll_sample *end = all.samples + all.count; part.samples < end;
         part.samples += part.count) {
        part.count = 1;
        while (part.samples + part.count < end &&
               memcmp(part.samples->indices, part.samples[part.count].indices,
                      (size_t)level * sizeof(int32_t)) == 0)
            part.count++;
        bir_expr unused;
        scratch_clear(w->working);
        if (!fitter(&part, &unused))
            return false;
    }
    return true;
}

/* Of the first `count` samples. The blame for a failure goes to the innermost loop that fails. */
static bir_expr fitted(writer *w, roll_body *body, size_t count, roll_fitter *fitter,
                       const char *reason) {
    roll_fit fit = {w->working, w->rolled, w->indices, body->depth, w->samples, count};
    bir_expr found = 0;
    scratch_clear(w->working);
    if (fitter(&fit, &found))
        return found;
    while (body->depth > 1 && fits_within(w, fit, fitter, body->depth - 1))
        body = body->outer;
    roll_refuse(w->trace, body, reason);
    return 0;
}

/* The numbers of an operand that may differ between instances. A count is that of dim `- COUNT`. */
typedef enum number { SCALAR, BLOCK, ROW, COLUMN, COUNT } number;

static int64_t number_of(const writer *w, const bir_operand *operand, int which) {
    const bir_program *trace = w->trace->program;
    switch (which) {
    case SCALAR:
        return (int64_t)operand->value;
    case BLOCK:
        return w->members[operand->tensor].block;
    case ROW:
        return roll_start_of(trace, operand).row;
    case COLUMN:
        return roll_start_of(trace, operand).column;
    default:
        return bir_pattern_of(trace, operand)->dims[which - COUNT].count;
    }
}

static const bir_operand *operand_at(const writer *w, const roll_instance *at, uint32_t operand) {
    const bir_program *trace = w->trace->program;
    return &bir_outs(trace, &trace->instrs.items[at->instr])[operand];
}

/* Leaves the values in the writer's samples. */
static bir_expr fit_number(writer *w, roll_body *body, const roll_statement *statement,
                           uint32_t operand, int which) {
    static const char *const reasons[] = {
        [SCALAR] = "a number in it follows no pattern",
        [BLOCK] = "the tiles that its iterations use follow no pattern",
        [ROW] = "the partitions that its iterations use follow no pattern",
        [COLUMN] = "the offsets of its iterations follow no pattern",
        [COUNT] = "the sizes of its iterations follow no pattern"};
    roll_sample *samples = room_for(w, statement->count);
    for (size_t i = 0; i < statement->count; i++) {
        const roll_instance *at = &statement->instances[i];
        samples[i] =
            (roll_sample){at->iteration->indices, number_of(w, operand_at(w, at, operand), which)};
    }
    return fitted(w, body, statement->count, which >= COUNT ? roll_fit_size : roll_fit_value,
                  reasons[MIN(which, COUNT)]);
}

static bool is_constant(const writer *w, bir_expr expr) {
    return bir_expr_at(w->rolled, expr)->op == BIR_EXPR_CONST;
}

/* Adds `factor` times the value to an access: its constant to the offset, the rest to `moving`. */
static void add_offset(writer *w, bir_expr value, int64_t factor, int64_t *offset,
                       bir_expr *moving) {
    const bir_expr_node *node = bir_expr_at(w->rolled, value);
    bool is_sum = node->op == BIR_EXPR_ADD && is_constant(w, node->right);
    if (is_sum || node->op == BIR_EXPR_CONST) {
        *offset += factor * bir_expr_at(w->rolled, is_sum ? node->right : value)->value;
        value = is_sum ? node->left : 0;
    }
    *moving = bir_expr_binary(w->rolled, BIR_EXPR_ADD, *moving,
                              bir_expr_with(w->rolled, BIR_EXPR_MUL, value, factor));
}

static bir_operand fit_access(writer *w, roll_body *body, const roll_statement *statement,
                              uint32_t operand) {
    const bir_program *trace = w->trace->program;
    const bir_operand *first = operand_at(w, statement->instances, operand);
    const bir_pattern *pattern = bir_pattern_of(trace, first);
    const roll_family *family = w->members[first->tensor].family;
    int64_t pitch = roll_pitch(&family->tensor, first->dtype);
    bir_operand access = *first;
    access.tensor = family->id;
    access.offset = 0;
    bir_pattern extras = *pattern;
    const int64_t factors[] = {
        [BLOCK] = pitch * family->tensor.partitions, [ROW] = pitch, [COLUMN] = 1};
    for (int which = family->tensor.blocks ? BLOCK : ROW; which < COUNT; which++)
        add_offset(w, fit_number(w, body, statement, operand, which), factors[which],
                   &access.offset, &extras.offset_expr);
    bir_dim dims[BIR_MAX_RANK] = {0};
    for (int d = 0; d < pattern->rank; d++) {
        bir_expr count = fit_number(w, body, statement, operand, COUNT + d);
        dims[d].step = pattern->dims[d].step;
        dims[d].count_expr = is_constant(w, count) ? 0 : count;
        for (size_t i = 0; i < statement->count; i++)
            dims[d].count = MAX(dims[d].count, w->samples[i].value);
    }
    if (family->tensor.space != BIR_DRAM)
        dims[0].step = roll_first_step(trace, first) * pitch;
    access.pattern = bir_add_pattern(w->rolled, dims, pattern->rank, &extras);
    return access;
}

static void write_instr(writer *w, roll_body *body, const roll_statement *statement,
                        bir_expr predicate) {
    const bir_program *trace = w->trace->program;
    const bir_instr *first = &trace->instrs.items[statement->instances->instr];
    bir_operand *operands = SCRATCH_NEW(w->memory, bir_operand, bir_operand_count(first));
    for (uint32_t i = 0; i < bir_operand_count(first); i++) {
        operands[i] = bir_outs(trace, first)[i];
        if (operands[i].kind == BIR_ACCESS) {
            operands[i] = fit_access(w, body, statement, i);
        } else if (roll_is_integer(&operands[i])) {
            bir_expr scalar = fit_number(w, body, statement, i, SCALAR);
            if (!is_constant(w, scalar))
                operands[i] = (bir_operand){
                    .kind = BIR_EXPRESSION, .dtype = operands[i].dtype, .expr = scalar};
        }
    }
    bir_instr instr = *first;
    instr.predicate = predicate;
    w->written[statement->instances->instr] = bir_add_instr(w->rolled, instr, operands);
    for (const bir_edge *edge = bir_edges(trace, first); instr.edge_count--; edge++)
        bir_add_edge(w->rolled, w->written[edge->producer], edge->kind);
}

static bir_expr fit_predicate(writer *w, roll_body *body, const roll_statement *statement) {
    if (statement->count == body->iteration_count)
        return 0;
    roll_sample *samples = room_for(w, body->iteration_count);
    for (size_t i = 0; i < body->iteration_count; i++)
        samples[i] = (roll_sample){body->iterations[i].indices, 0};
    for (size_t i = 0; i < statement->count; i++)
        samples[statement->instances[i].iteration - body->iterations].value = 1;
    return fitted(w, body, body->iteration_count, roll_fit_condition,
                  "which of its iterations take a branch follows no pattern");
}

/* Declares the tensors of `home` that the statement is the first to use. */
static void declare_for(writer *w, const roll_body *home, const roll_statement *statement) {
    if (statement->body) {
        for (const roll_statement *inner = statement->body->first; inner; inner = inner->next)
            declare_for(w, home, inner);
        return;
    }
    const bir_instr *instr = &w->trace->program->instrs.items[statement->instances->instr];
    for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
        const bir_operand *operand = &bir_outs(w->trace->program, instr)[i];
        roll_family *family =
            operand->kind == BIR_ACCESS ? w->members[operand->tensor].family : NULL;
        if (!family || family->id != BIR_NONE || family->home != home)
            continue;
        family->id = bir_add_tensor(w->rolled, family->tensor);
        bir_declare(w->rolled, family->id, family->tensor.source);
    }
}

static void write_body(writer *w, roll_body *body);

static void write_loop(writer *w, roll_body *body, const roll_statement *loop, bir_expr predicate) {
    roll_run *const *runs = w->trace->runs;
    roll_sample *samples = room_for(w, loop->count);
    for (size_t i = 0; i < loop->count; i++)
        samples[i] = (roll_sample){loop->instances[i].iteration->indices,
                                   roll_kept_trips(runs[loop->instances[i].instr])};
    bir_expr trips = fitted(w, body, loop->count, roll_fit_size,
                            "the lengths of the loops inside it follow no pattern");
    const roll_run *run = runs[loop->instances->instr];
    w->indices[body->depth] =
        bir_begin_loop(w->rolled, bir_string(w->rolled, run->name), 0, trips, 1, run->source);
    if (!w->rolled->failure)
        VEC_LAST(&w->rolled->instrs).predicate = predicate;
    write_body(w, loop->body);
    bir_end_block(w->rolled);
}

static void write_body(writer *w, roll_body *body) {
    for (const roll_statement *statement = body->first; statement; statement = statement->next) {
        declare_for(w, body, statement);
        bir_expr predicate = fit_predicate(w, body, statement);
        (statement->body ? write_loop : write_instr)(w, body, statement, predicate);
    }
}

void roll_write(scratch_arena *memory, scratch_arena *working, roll_trace *trace,
                roll_body *const *functions, bir_program *rolled) {
    const bir_program *flat = trace->program;
    writer w = {.memory = memory,
                .working = working,
                .trace = trace,
                .rolled = rolled,
                .members = roll_find_families(memory, flat, functions, rolled),
                .written = SCRATCH_NEW(memory, uint32_t, flat->instrs.count)};
    for (uint32_t id = 0; id < flat->tensors.count; id++) {
        if (!roll_is_unique(&flat->tensors.items[id]))
            continue;
        uint32_t copy = bir_add_tensor(rolled, flat->tensors.items[id]);
        if (w.members[id].family)
            w.members[id].family->id = copy;
    }
    for (size_t i = 0; i < flat->functions.count; i++) {
        const bir_function *function = &flat->functions.items[i];
        bir_begin_function(rolled, bir_string(flat, function->name), function->core);
        write_body(&w, functions[i]);
        bir_end_block(rolled);
    }
}
