/* Calls of NKI kernels. Their backend_config is JSON, in base 64, that names the kernel and its
 * inputs. The body is in a file of the vendor's, so the user gives it again. */
#include "base/json.h"
#include "graph/hlo/step.h"

#include <string.h>

/* Anything that is not base 64 is left as it is. */
static const char *decoded(graph_context *context, const char *text) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t length = strspn(text, digits), size = 0;
    if (text[length] && text[length] != '=')
        return text;
    char *bytes = GRAPH_NEW(context, char, length + 1);
    for (uint32_t i = 0, bits = 0, count = 0; i < length; i++) {
        bits = bits << 6 | (uint32_t)(strchr(digits, text[i]) - digits);
        if ((count += 6) >= 8)
            bytes[size++] = (char)(bits >> (count -= 8));
    }
    return bytes;
}

typedef struct call_config {
    char name[128];
    uint32_t hidden_inputs; /* the last operands: constants that the vendor's front end made */
} call_config;

static call_config read_config(const char *text) {
    call_config config = {0};
    json_t *root = json_loads(text, 0, NULL);
    const char *name = json_string_value(json_object_get(root, "func_name"));
    snprintf(config.name, sizeof config.name, "%s", name ? name : "");
    json_t *inputs = json_object_get(json_object_get(root, "klir_binary"), "input_names");
    for (size_t i = json_array_size(inputs); i-- > 0; config.hidden_inputs++) {
        const char *input = json_string_value(json_array_get(inputs, i));
        if (!input || strncmp(input, "tmp.", strlen("tmp.")) != 0)
            break;
    }
    json_decref(root);
    return config;
}

static void require_chip_type(graph_build *b, graph_type type) {
    GRAPH_REQUIRE(b, graph_type_bytes(type) < 8, "an NKI kernel takes and gives no %s",
                  graph_type_name(type));
}

hlo_value hlo_kernel_call(hlo_step *step) {
    graph_build *b = step->b;
    const hlo_instruction *call = step->instruction;
    call_config config = read_config(decoded(b->context, hlo_text(step, "backend_config", "")));
    const char *own_name = call->origin.name ? call->origin.name : "";
    graph_node node = {
        .opcode = GRAPH_KERNEL_CALL,
        .shape = *hlo_declared(step, 0),
        .operands = hlo_operands_from(step, 0),
        .operand_count =
            step->count - (config.hidden_inputs < step->count ? config.hidden_inputs : 0),
        .kernel = *config.name
                      ? config.name
                      : hlo_text(step, "kernel",
                                 GRAPH_COPY(b->context, own_name, strcspn(own_name, ".")))};
    for (uint32_t i = 0; i < node.operand_count; i++)
        require_chip_type(b, graph_shape_of(b, node.operands[i])->type);
    uint32_t count = call->shape.kind == HLO_TUPLE ? call->shape.count : 1;
    hlo_value *results = GRAPH_NEW(b->context, hlo_value, count);
    results[0] = hlo_array(graph_add(b, node));
    for (uint32_t i = 0; i < count; i++) {
        require_chip_type(b, hlo_declared(step, i)->type);
        if (i > 0)
            results[i] =
                hlo_array(graph_add(b, (graph_node){GRAPH_KERNEL_RESULT, *hlo_declared(step, i),
                                                    GRAPH_OPERANDS(results[0].id), .result = i}));
    }
    return hlo_results(step, results, count);
}

/* As a checkpoint has it. */
static graph_id further_result(hlo_step *step) {
    graph_id call = hlo_operand(step, 0);
    int64_t index = hlo_integer(step, "index", 0);
    GRAPH_REQUIRE(step->b, graph_node_of(step->b, call)->opcode == GRAPH_KERNEL_CALL && index > 0,
                  "it needs a kernel's call, and the index of a result after the first");
    return graph_add(step->b, (graph_node){GRAPH_KERNEL_RESULT, *hlo_declared(step, 0),
                                           GRAPH_OPERANDS(call), .result = index});
}

const hlo_rule hlo_kernel_rules[] = {
    {"kernel-call", -1, .value = hlo_kernel_call},
    {"kernel-result", 1, .array = further_result},
    {0},
};
