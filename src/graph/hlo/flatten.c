/* Runs a module's entry computation on symbolic values. Each live instruction's rule adds nodes to
 * graph/build, calls are inlined as they are met, and each result is checked against the shape
 * that the file declares for it. */
#include "base/limits.h"
#include "base/numeric.h"
#include "graph/hlo/donation.h"
#include "graph/hlo/step.h"
#include "graph/opcodes.h"

#include <inttypes.h>
#include <string.h>

/* Calls that call others twice take time that doubles with each level, even if no node results. */
enum { MAX_WORK = 16 * LIMIT_GRAPH_NODES, MAX_OP_NAME = 400 };

typedef struct {
    hlo_module *module;
    graph_build build;
    size_t work_left;
} flattening;

typedef struct hlo_frame {
    flattening *all;
    const struct hlo_frame *caller;
    int depth;
    hlo_computation *computation;
    const hlo_value *arguments;
    hlo_value *values;  /* by instruction */
    graph_origin call;  /* of the calling instruction */
    bool call_is_named; /* by metadata */
} hlo_frame;

static void spend(flattening *all, size_t work) {
    GRAPH_REQUIRE(&all->build, work <= all->work_left,
                  "the graph has more than %d nodes once its calls and loops are written out",
                  LIMIT_GRAPH_NODES);
    all->work_left -= work;
}

static bool is(const hlo_instruction *instruction, const char *opcode) {
    return strcmp(instruction->opcode, opcode) == 0;
}

static void find_live(graph_context *context, hlo_computation *computation) {
    if (computation->is_live)
        return;
    bool *live = computation->is_live = GRAPH_NEW(context, bool, computation->count);
    live[computation->root] = true;
    for (uint32_t i = computation->count; i-- > 0;) {
        const hlo_instruction *instruction = computation->instructions[i];
        computation->parameter_count += is(instruction, "parameter");
        live[i] |= instruction->is_captured;
        for (uint32_t j = 0; live[i] && j < instruction->operand_count; j++)
            live[instruction->operands[j]] = true;
    }
}

static double written_out(graph_context *context, hlo_computation *computation, int depth) {
    if (computation->written_out > 0 || computation->count == 0 || depth > LIMIT_NESTING)
        return computation->written_out;
    find_live(context, computation);
    double total = computation->written_out = computation->count; /* which ends a recursion */
    for (uint32_t i = 0; i < computation->count; i++) {
        const hlo_instruction *call = computation->instructions[i];
        if (computation->is_live[i] && call->callee_count > 0)
            total += written_out(context, call->callees[0], depth + 1);
    }
    return computation->written_out = total;
}

static bool is_set(const char *text) {
    return text && *text;
}

/* JAX names what is inside a called function relative to the call; other names are complete. */
static const char *scoped_name(graph_context *context, const hlo_frame *frame, const char *name) {
    if (!frame->call_is_named)
        return name;
    const char *scope = frame->call.op_name;
    size_t first = strcspn(scope, "/");
    if (!scope[first] || strncmp(scope, name, first + 1) == 0 || strlen(scope) > MAX_OP_NAME)
        return name;
    return GRAPH_FORMAT(context, "%s/%s", scope, name);
}

/* What an instruction's metadata leaves out is taken from the call that it is inside. */
static graph_origin origin_of(const hlo_frame *frame, const hlo_instruction *instruction) {
    graph_origin origin = instruction->origin;
    if (!is_set(origin.source_file))
        hlo_resolve_stack_frame(frame->all->module, instruction->stack_frame, &origin);
    if (!is_set(origin.source_file)) {
        origin.source_file = frame->call.source_file;
        origin.source_line = frame->call.source_line;
    }
    if (is_set(origin.op_name))
        origin.op_name = scoped_name(frame->all->module->context, frame, origin.op_name);
    else
        origin.op_name = frame->call_is_named ? frame->call.op_name : origin.name;
    return origin;
}

static void move_to(const hlo_frame *frame, const hlo_instruction *instruction) {
    graph_build *b = &frame->all->build;
    b->context->at = instruction->at;
    b->context->subject = instruction->origin.name;
    b->origin = origin_of(frame, instruction);
}

static bool is_empty(const hlo_shape *shape) {
    for (int i = 0; shape->kind == HLO_ARRAY && i < shape->array.rank; i++)
        if (shape->array.dims[i] == 0)
            return true;
    return false;
}

static void check_value(hlo_step *step, hlo_value value, const hlo_shape *shape) {
    graph_build *b = step->b;
    spend(step->frame->all, 1);
    GRAPH_REQUIRE(b, shape->kind != HLO_UNSUPPORTED, "%s is not supported", shape->why);
    if (shape->kind == HLO_TUPLE) {
        GRAPH_REQUIRE(b, value.kind == HLO_TUPLE_VALUE && value.count == shape->count,
                      "the result is declared as a tuple of %u, but is not one", shape->count);
        for (uint32_t i = 0; i < shape->count; i++)
            check_value(step, value.elements[i], &shape->elements[i]);
    } else if (shape->kind == HLO_TOKEN || is_empty(shape)) {
        GRAPH_REQUIRE(b, value.kind == (shape->kind == HLO_TOKEN ? HLO_NO_VALUE : HLO_EMPTY_VALUE),
                      "the result is declared to hold nothing, but holds something");
    } else {
        graph_id id = hlo_as_array(step, value);
        GRAPH_REQUIRE(b, graph_same_shape(graph_shape_of(b, id), &shape->array),
                      "the result is declared as %s, but its operands make it %s",
                      graph_describe_shape(b->context, &shape->array), graph_describe(b, id));
    }
}

static uint32_t parameter_number(hlo_step *step) {
    int64_t number = hlo_integer(step, "parameter", 0);
    uint32_t count = step->frame->computation->parameter_count;
    GRAPH_REQUIRE(step->b, number >= 0 && number < count,
                  "parameter number %" PRId64 " is out of range: there are %u", number, count);
    return (uint32_t)number;
}

static hlo_value parameter(hlo_step *step) {
    return step->frame->arguments[parameter_number(step)];
}

static hlo_value capture(hlo_step *step) {
    int64_t computation = hlo_integer(step, "computation", -1);
    int64_t index = hlo_integer(step, "index", -1);
    const hlo_frame *frame = step->frame->caller;
    while (frame && frame->computation->number != computation)
        frame = frame->caller;
    GRAPH_REQUIRE(step->b, frame && index >= 0 && index < frame->computation->count,
                  "this value is not in scope");
    return frame->values[index];
}

static graph_id elementwise(hlo_step *step) {
    graph_opcode opcode = graph_opcode_find(step->instruction->opcode);
    graph_id x = hlo_operand(step, 0);
    return step->count == 1 ? graph_build_unary(step->b, opcode, x)
                            : graph_build_binary(step->b, opcode, x, hlo_operand(step, 1));
}

static hlo_value translate(hlo_step *step) {
    static const hlo_rule frame_rules[] = {
        {"parameter", 0, .value = parameter}, {"capture", 0, .value = capture}, {0}};
    static const hlo_rule *const tables[] = {
        frame_rules,         hlo_array_rules,    hlo_control_rules,    hlo_reduction_rules,
        hlo_expansion_rules, hlo_function_rules, hlo_batch_norm_rules, hlo_collective_rules,
        hlo_bit_rules,       hlo_random_rules,   hlo_sort_rules,       hlo_kernel_rules};
    const char *name = step->instruction->opcode;
    const hlo_shape *shape = &step->instruction->shape;
    GRAPH_REQUIRE(step->b, shape->kind != HLO_UNSUPPORTED, "%s is not supported", shape->why);
    if (shape->kind == HLO_TOKEN || is_empty(shape))
        return (hlo_value){.kind = shape->kind == HLO_TOKEN ? HLO_NO_VALUE : HLO_EMPTY_VALUE};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const hlo_rule *rule = hlo_rule_find(tables[i], name);
        if (rule)
            return hlo_rule_apply(rule, step);
    }
    graph_opcode opcode = graph_opcode_find(name);
    GRAPH_REQUIRE(step->b,
                  opcode != GRAPH_OPCODE_COUNT &&
                      graph_opcode_class(opcode) == GRAPH_CLASS_ELEMENTWISE,
                  "the opcode '%s' is not supported", name);
    return hlo_rule_apply(&(hlo_rule){name, graph_opcode_operands(opcode), .array = elementwise},
                          step);
}

static hlo_value run(hlo_frame *frame) {
    graph_build *b = &frame->all->build;
    const hlo_computation *computation = frame->computation;
    spend(frame->all, computation->count);
    frame->values = GRAPH_NEW(b->context, hlo_value, computation->count);
    for (uint32_t i = 0; i < computation->count; i++) {
        if (!computation->is_live[i])
            continue;
        hlo_instruction *instruction = computation->instructions[i];
        move_to(frame, instruction);
        spend(frame->all, instruction->operand_count + instruction->literal_count / 1024);
        hlo_value *operands = GRAPH_NEW(b->context, hlo_value, instruction->operand_count);
        for (uint32_t j = 0; j < instruction->operand_count; j++)
            operands[j] = frame->values[instruction->operands[j]];
        hlo_step step = {
            b, frame->all->module, instruction, operands, instruction->operand_count, frame, NULL};
        if (step.count > 0)
            step.first_operand_layout =
                computation->instructions[instruction->operands[0]]->shape.layout;
        frame->values[i] = translate(&step);
        check_value(&step, frame->values[i], &instruction->shape);
    }
    return frame->values[computation->root];
}

hlo_value hlo_call(hlo_step *step, uint32_t index, const hlo_value *arguments, uint32_t count) {
    graph_build *b = step->b;
    const hlo_frame *caller = step->frame;
    const hlo_instruction *call = step->instruction;
    GRAPH_REQUIRE(b, index < call->callee_count, "%s lacks a computation to call", call->opcode);
    hlo_computation *callee = call->callees[index];
    GRAPH_REQUIRE(b, callee->count > 0, "the computation '%s' is not in the file", callee->name);
    GRAPH_REQUIRE(b, caller->depth < LIMIT_NESTING, "calls are nested more than %d deep",
                  LIMIT_NESTING);
    find_live(b->context, callee);
    GRAPH_REQUIRE(b, count == callee->parameter_count, "'%s' takes %u arguments, but is given %u",
                  callee->name, callee->parameter_count, count);
    hlo_frame frame = {.all = caller->all,
                       .caller = caller,
                       .depth = caller->depth + 1,
                       .computation = callee,
                       .arguments = arguments,
                       .call = b->origin,
                       .call_is_named = caller->call_is_named || is_set(call->origin.op_name)};
    hlo_value result = run(&frame);
    b->context->at = call->at;
    b->context->subject = call->origin.name;
    b->origin = frame.call;
    return result;
}

/* Whether instruction `index` is the step's own, or one element of it. */
static bool is_result_of(hlo_instruction *const *all, uint32_t index, const hlo_step *step) {
    const hlo_instruction *found = all[index];
    if (is(found, "get-tuple-element") && found->operand_count == 1)
        found = all[found->operands[0]];
    return found == step->instruction;
}

int64_t hlo_used_length(hlo_step *step, int dimension) {
    const hlo_computation *computation = step->frame->computation;
    hlo_instruction *const *all = computation->instructions;
    int64_t length = 0;
    for (uint32_t i = 0; i < computation->count; i++) {
        const hlo_instruction *user = all[i];
        const hlo_attribute *limit = hlo_find(user, "slice_limit");
        bool is_slice = is(user, "slice") && limit && (size_t)dimension < limit->count;
        if ((i == computation->root || user->is_captured) && is_result_of(all, i, step))
            return INT64_MAX;
        for (uint32_t j = 0; j < user->operand_count && !is_result_of(all, i, step); j++)
            if (computation->is_live[i] && is_result_of(all, user->operands[j], step))
                length = MAX(length, is_slice ? limit->values[dimension] : INT64_MAX);
    }
    spend(step->frame->all, computation->count / 16);
    return length;
}

/* A tuple's arrays become parameters in order. */
static hlo_value new_parameter(hlo_step *step, const hlo_shape *shape) {
    GRAPH_REQUIRE(step->b, shape->kind != HLO_UNSUPPORTED, "%s is not supported", shape->why);
    if (shape->kind == HLO_TOKEN)
        return (hlo_value){.kind = HLO_NO_VALUE};
    if (shape->kind == HLO_ARRAY)
        return hlo_array(graph_build_parameter(step->b, &shape->array));
    hlo_value *elements = GRAPH_NEW(step->b->context, hlo_value, shape->count);
    for (uint32_t i = 0; i < shape->count; i++)
        elements[i] = new_parameter(step, &shape->elements[i]);
    return hlo_tuple(step, elements, shape->count);
}

static const hlo_value *entry_arguments(const hlo_frame *frame) {
    graph_build *b = &frame->all->build;
    const hlo_computation *entry = frame->computation;
    hlo_step *steps = GRAPH_NEW(b->context, hlo_step, entry->parameter_count);
    for (uint32_t i = 0; i < entry->count; i++) {
        hlo_step step = {.b = b,
                         .module = frame->all->module,
                         .instruction = entry->instructions[i],
                         .frame = frame};
        if (!is(step.instruction, "parameter"))
            continue;
        move_to(frame, step.instruction);
        uint32_t number = parameter_number(&step);
        GRAPH_REQUIRE(b, !steps[number].b, "there are two parameters numbered %u", number);
        steps[number] = step;
    }
    hlo_value *arguments = GRAPH_NEW(b->context, hlo_value, entry->parameter_count);
    for (uint32_t i = 0; i < entry->parameter_count; i++) {
        move_to(frame, steps[i].instruction);
        arguments[i] = new_parameter(&steps[i], &steps[i].instruction->shape);
    }
    return arguments;
}

typedef struct {
    graph_id *ids;
    size_t count;
} output_list;

static void collect_outputs(graph_build *b, hlo_value value, output_list *outputs) {
    GRAPH_REQUIRE(b, value.kind != HLO_EMPTY_VALUE, "a result with no elements is not supported");
    if (value.kind == HLO_ARRAY_VALUE)
        GRAPH_PUSH(b->context, outputs->ids, outputs->count, value.id);
    for (uint32_t i = 0; i < value.count; i++)
        collect_outputs(b, value.elements[i], outputs);
}

graph *hlo_flatten(hlo_module *module) {
    graph_context *context = module->context;
    flattening all = {module, {.context = context, .known = graph_map_new(context)}, MAX_WORK};
    graph_build *b = &all.build;
    b->graph.name = module->name;
    GRAPH_REQUIRE(b, module->entry && module->entry->count, "the module has no entry computation");
    /* Counting first refuses at once what would take seconds to run into the limit. */
    spend(&all, (size_t)MIN(written_out(context, module->entry, 0), MAX_WORK + 1));
    hlo_frame frame = {.all = &all, .computation = module->entry};
    frame.arguments = entry_arguments(&frame);
    output_list outputs = {0};
    hlo_value result = run(&frame);
    collect_outputs(b, result, &outputs);
    GRAPH_REQUIRE(b, outputs.count > 0, "the graph returns no array");
    b->graph.donors =
        hlo_find_donors(module, b, frame.arguments, result, outputs.ids, outputs.count);
    return graph_build_finish(b, outputs.ids, outputs.count);
}
