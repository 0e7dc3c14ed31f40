/* The attributes that follow an instruction, a computation or the module's name in HLO text. */
#ifndef TRNTUNE_GRAPH_TEXT_ATTRIBUTES_H
#define TRNTUNE_GRAPH_TEXT_ATTRIBUTES_H

#include "graph/hlo/module.h"
#include "graph/scanner.h"

/* Reads `, name=value` for as long as there is one. */
void hlo_text_attributes(scanner *s, hlo_module *module, hlo_instruction *instruction);

/* A name, with or without the '%' that older dumps put before it. */
const char *hlo_text_name(scanner *s, const char *what);

#endif
