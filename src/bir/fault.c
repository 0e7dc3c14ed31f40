/* Puts faults into words. */
#include "bir/fault.h"

#include "bir/ranges.h"

#include <stdio.h>

static const char *operation_name(const bir_program *program, const bir_instr *instr) {
    const bir_attrs *attrs = bir_attrs_of(program, instr);
    return instr->opcode == BIR_OP_ACTIVATION ? bir_func_names[attrs->func]
                                              : bir_opcodes[instr->opcode].name;
}

bir_label bir_fault_place(const bir_program *program, const bir_fault *fault) {
    bir_label place = bir_source_place(program, program->instrs.items[fault->instr].source);
    return place.text[0] ? place : bir_instr_name(program, fault->instr);
}

bir_label bir_fault_text(const bir_program *program, const bir_fault *fault) {
    const bir_instr *instr = &program->instrs.items[fault->instr];
    const char *operation = operation_name(program, instr);
    bir_label label;
    switch (fault->kind) {
    case BIR_FAULT_NAN:
        snprintf(label.text, sizeof label.text, "%s makes the first NaN", operation);
        break;
    case BIR_FAULT_INFINITY:
        snprintf(label.text, sizeof label.text, "%s makes the first infinity", operation);
        break;
    case BIR_FAULT_RANGE:
        snprintf(label.text, sizeof label.text,
                 "the activation %s gets %g, and the chip computes it only in %s: scale or clamp "
                 "the operand into that range",
                 operation, fault->value, bir_func_range(bir_attrs_of(program, instr)->func).text);
        break;
    default:
        snprintf(label.text, sizeof label.text,
                 "the index %.0f is outside '%.200s', where %s takes %.0f to %.0f", fault->value,
                 bir_string(program, program->tensors.items[fault->tensor].name), operation,
                 fault->least, fault->most);
    }
    return label;
}
