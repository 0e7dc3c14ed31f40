/* One instruction on its way into the graph: what the translation of each opcode works with. */
#ifndef TRNTUNE_GRAPH_HLO_STEP_H
#define TRNTUNE_GRAPH_HLO_STEP_H

#include "graph/build/build.h"
#include "graph/hlo/module.h"

/* An array, a tuple, or nothing: a token, or an array with no elements. */
typedef struct hlo_value {
    enum { HLO_NO_VALUE, HLO_EMPTY_VALUE, HLO_ARRAY_VALUE, HLO_TUPLE_VALUE } kind;
    graph_id id;
    uint32_t count;
    const struct hlo_value *elements;
} hlo_value;

typedef struct hlo_step {
    graph_build *b;
    const hlo_module *module;
    hlo_instruction *instruction;
    const hlo_value *operands;
    uint32_t count;
    const struct hlo_frame *frame; /* private to flatten.c */
    const graph_dims *first_operand_layout;
} hlo_step;

/* How an opcode or a custom call's target becomes nodes: by one of the two functions. A table of
 * rules ends with {0}. */
typedef struct hlo_rule {
    const char *name;
    int operands; /* -1: any number */
    graph_id (*array)(hlo_step *step);
    hlo_value (*value)(hlo_step *step);
} hlo_rule;

extern const hlo_rule hlo_control_rules[], hlo_array_rules[], hlo_reduction_rules[],
    hlo_collective_rules[], hlo_expansion_rules[], hlo_function_rules[], hlo_batch_norm_rules[],
    hlo_bit_rules[], hlo_random_rules[], hlo_sort_rules[], hlo_kernel_rules[];

const hlo_rule *hlo_rule_find(const hlo_rule *rules, const char *name);
hlo_value hlo_rule_apply(const hlo_rule *rule, hlo_step *step);

/* flatten.c: inlines the instruction's callee number `index`. */
hlo_value hlo_call(hlo_step *step, uint32_t index, const hlo_value *arguments, uint32_t count);

/* How far along `dimension` the instruction's results are read: INT64_MAX unless only by slices. */
int64_t hlo_used_length(hlo_step *step, int dimension);

/* reductions.c: the opcode that callee number `index` amounts to, for scalars of `type`.
 * GRAPH_PARAMETER if `may_overwrite` and it returns its second argument. */
graph_opcode hlo_combiner(hlo_step *step, uint32_t index, graph_type type, bool may_overwrite);

/* kernel_call.c */
hlo_value hlo_kernel_call(hlo_step *step);

/* collectives.c */
graph_id hlo_collective_matmul(hlo_step *step);

/* map.c */
graph_id hlo_map(hlo_step *step);
hlo_value hlo_reduce_by_steps(hlo_step *step, const graph_dims *dimensions);
hlo_value hlo_reduce_window_by_steps(hlo_step *step, const graph_window *window);

/* ragged_dot.c */
graph_id hlo_ragged_dot(hlo_step *step);

/* resize.c */
hlo_value hlo_resize(hlo_step *step);

/* sort.c */
hlo_value hlo_approximate_top_k(hlo_step *step);

/* pool_gradient.c */
graph_id hlo_select_and_scatter(hlo_step *step);

/* custom_call.c */
hlo_value hlo_custom_call(hlo_step *step);

/* control.c: gives back its operands, as a tuple if the result is one. */
hlo_value hlo_pass_through(hlo_step *step);

/* step.c */
hlo_value hlo_array(graph_id id);
hlo_value hlo_tuple(hlo_step *step, const hlo_value *elements, uint32_t count);
/* The elements as a tuple, or the only one if the instruction's shape is no tuple. */
hlo_value hlo_results(hlo_step *step, const hlo_value *elements, uint32_t count);
graph_id hlo_as_array(hlo_step *step, hlo_value value);
graph_id hlo_operand(hlo_step *step, uint32_t index);
/* The array operands from `first` on. */
const graph_id *hlo_operands_from(hlo_step *step, uint32_t first);
/* The instruction's declared shape, or element `index` of it if it is a tuple. */
const graph_shape *hlo_declared(hlo_step *step, uint32_t index);
/* Converts and reshapes to the declared shape. */
hlo_value hlo_as_declared(hlo_step *step, graph_id id, uint32_t index);

/* These give an empty list, or `absent`, for a missing attribute. */
graph_dims hlo_dims(hlo_step *step, const char *name);
int64_t hlo_integer(hlo_step *step, const char *name, int64_t absent);
const char *hlo_text(hlo_step *step, const char *name, const char *absent);
/* Fills `rank` dimensions. */
void hlo_window(hlo_step *step, graph_window *window, int rank);

#endif
