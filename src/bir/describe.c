/* Formats names and places. */
#include "bir/describe.h"

#include <stdio.h>

bir_label bir_instr_name(const bir_program *program, uint32_t instr) {
    bir_label label;
    uint32_t name = program->instrs.items[instr].name;
    if (name)
        snprintf(label.text, sizeof label.text, "%s", bir_string(program, name));
    else
        snprintf(label.text, sizeof label.text, "I-%u", instr);
    return label;
}

bir_label bir_source_place(const bir_program *program, uint32_t source) {
    bir_label label = {""};
    const bir_source *place = bir_source_at(program, source);
    if (place->file)
        snprintf(label.text, sizeof label.text, "%s:%u", bir_string(program, place->file),
                 place->line);
    else if (place->line)
        snprintf(label.text, sizeof label.text, "line %u", place->line);
    return label;
}

bir_label bir_instr_line(const bir_program *program, uint32_t instr) {
    bir_label place = bir_source_place(program, program->instrs.items[instr].source);
    return place.text[0] ? place : bir_instr_name(program, instr);
}

bir_label bir_instr_place(const bir_program *program, uint32_t instr) {
    const bir_instr *record = &program->instrs.items[instr];
    bir_label place = bir_source_place(program, record->source);
    bir_label label;
    snprintf(label.text, sizeof label.text, "%.340s%s%.40s %.120s", place.text,
             place.text[0] ? ": " : "", bir_opcodes[record->opcode].name,
             bir_instr_name(program, instr).text);
    return label;
}
