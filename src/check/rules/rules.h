/* Holds a program to the rules of table.def. */
#ifndef TRNTUNE_CHECK_RULES_RULES_H
#define TRNTUNE_CHECK_RULES_RULES_H

#include "check/problem.h"
#include "check/rules/release.h"

/* Judges an unrolled program as its author wrote it, under that release, with the breaches
 * that its front end noted. Adds problems, whose cause is the rule's id, and logs warnings. A rule
 * that leaves nothing to time fails it, with TRN_BROKEN_RULE. */
bool check_rules(const bir_program *program, nki_release release, const trn_options *log,
                 check_problems *problems, trn_error *error);

/* Only those last rules, which hold for what the backend makes too. */
bool check_chip_can_run(const bir_program *program, nki_release release, trn_error *error);

#endif
