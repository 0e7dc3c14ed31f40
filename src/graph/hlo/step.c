/* Checked access to an instruction's operands, declared shape and attributes. */
#include "graph/hlo/step.h"

#include <inttypes.h>
#include <string.h>

const hlo_rule *hlo_rule_find(const hlo_rule *rules, const char *name) {
    for (; rules->name; rules++)
        if (strcmp(rules->name, name) == 0)
            return rules;
    return NULL;
}

hlo_value hlo_rule_apply(const hlo_rule *rule, hlo_step *step) {
    GRAPH_REQUIRE(step->b, rule->operands < 0 || step->count == (uint32_t)rule->operands,
                  "%s takes %d operand%s, but has %u", rule->name, rule->operands,
                  rule->operands == 1 ? "" : "s", step->count);
    return rule->array ? hlo_array(rule->array(step)) : rule->value(step);
}

hlo_value hlo_array(graph_id id) {
    return (hlo_value){.kind = HLO_ARRAY_VALUE, .id = id};
}

hlo_value hlo_tuple(hlo_step *step, const hlo_value *elements, uint32_t count) {
    return (hlo_value){.kind = HLO_TUPLE_VALUE,
                       .count = count,
                       .elements =
                           GRAPH_COPY(step->b->context, elements, count * sizeof *elements)};
}

hlo_value hlo_results(hlo_step *step, const hlo_value *elements, uint32_t count) {
    if (count == 1 && step->instruction->shape.kind != HLO_TUPLE)
        return elements[0];
    return hlo_tuple(step, elements, count);
}

graph_id hlo_as_array(hlo_step *step, hlo_value value) {
    GRAPH_REQUIRE(step->b, value.kind != HLO_EMPTY_VALUE,
                  "an array with no elements is not supported here");
    GRAPH_REQUIRE(step->b, value.kind == HLO_ARRAY_VALUE, "expected an array, but found a %s",
                  value.kind == HLO_TUPLE_VALUE ? "tuple" : "token");
    return value.id;
}

graph_id hlo_operand(hlo_step *step, uint32_t index) {
    GRAPH_REQUIRE(step->b, index < step->count, "%s needs more than %u operands",
                  step->instruction->opcode, step->count);
    return hlo_as_array(step, step->operands[index]);
}

const graph_id *hlo_operands_from(hlo_step *step, uint32_t first) {
    graph_id *ids = GRAPH_NEW(step->b->context, graph_id, step->count + 1);
    for (uint32_t i = first; i < step->count; i++)
        ids[i - first] = hlo_operand(step, i);
    return ids;
}

const graph_shape *hlo_declared(hlo_step *step, uint32_t index) {
    const hlo_shape *shape = &step->instruction->shape;
    bool is_tuple = shape->kind == HLO_TUPLE;
    GRAPH_REQUIRE(step->b, index < (is_tuple ? shape->count : 1),
                  "the result must be a tuple of more than %u arrays", index);
    shape = is_tuple ? &shape->elements[index] : shape;
    GRAPH_REQUIRE(step->b, shape->kind != HLO_UNSUPPORTED, "%s is not supported", shape->why);
    GRAPH_REQUIRE(step->b, shape->kind == HLO_ARRAY, "the result must be an array");
    graph_check_size(step->b, &shape->array);
    return &shape->array;
}

hlo_value hlo_as_declared(hlo_step *step, graph_id id, uint32_t index) {
    const graph_shape *shape = hlo_declared(step, index);
    id = graph_build_convert(step->b, id, shape->type);
    return hlo_array(graph_build_reshape(step->b, id, shape));
}

/* An absent attribute has no values. */
static const hlo_attribute *integers(hlo_step *step, const char *name) {
    static const hlo_attribute none = {0};
    const hlo_attribute *attribute = hlo_find(step->instruction, name);
    if (!attribute)
        return &none;
    GRAPH_REQUIRE(step->b, !attribute->text, "%s must be integers, not '%s'", name,
                  attribute->text);
    for (size_t i = 0; i < attribute->count; i++) {
        int64_t value = attribute->values[i];
        GRAPH_REQUIRE(step->b, value > -GRAPH_MAX_EXTENT && value < GRAPH_MAX_EXTENT,
                      "%" PRId64 " in %s is too large", value, name);
    }
    return attribute;
}

graph_dims hlo_dims(hlo_step *step, const char *name) {
    const hlo_attribute *attribute = integers(step, name);
    graph_dims dims = {0};
    for (size_t i = 0; i < attribute->count; i++)
        graph_dims_append(step->b, &dims, attribute->values[i]);
    return dims;
}

int64_t hlo_integer(hlo_step *step, const char *name, int64_t absent) {
    const hlo_attribute *attribute = integers(step, name);
    GRAPH_REQUIRE(step->b, attribute->count <= 1, "%s must be one integer", name);
    return attribute->count ? attribute->values[0] : absent;
}

const char *hlo_text(hlo_step *step, const char *name, const char *absent) {
    const hlo_attribute *attribute = hlo_find(step->instruction, name);
    if (attribute && !attribute->text && attribute->count == 1)
        return GRAPH_FORMAT(step->b->context, "%" PRId64, attribute->values[0]);
    return attribute && attribute->text ? attribute->text : absent;
}

static int64_t window_entry(hlo_step *step, const char *name, int index, int count,
                            int64_t absent) {
    const hlo_attribute *attribute = integers(step, name);
    GRAPH_REQUIRE(step->b, attribute->count == 0 || attribute->count == (size_t)count,
                  "%s has %zu entries, but needs %d", name, attribute->count, count);
    return attribute->count ? attribute->values[index] : absent;
}

void hlo_window(hlo_step *step, graph_window *window, int rank) {
    for (int i = 0; i < rank; i++)
        window[i] = (graph_window){
            .size = window_entry(step, "window_size", i, rank, 0),
            .stride = window_entry(step, "window_stride", i, rank, 1),
            .pad_low = window_entry(step, "window_pad", 2 * i, 2 * rank, 0),
            .pad_high = window_entry(step, "window_pad", 2 * i + 1, 2 * rank, 0),
            .base_dilation = window_entry(step, "window_lhs_dilate", i, rank, 1),
            .window_dilation = window_entry(step, "window_rhs_dilate", i, rank, 1),
        };
}
