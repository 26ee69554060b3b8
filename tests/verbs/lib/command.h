/* Running `ibweave` on the test's own fabric. */
#pragma once

#include <stdbool.h>

void run_command(const char *command);
/* The number that a command prints. */
long command_number(const char *command);
/* A number in `ibweave status --json`, such as "pid". */
long fabric_status(const char *field);
/* Whether the fabric has a record of this rule that contains @text. A shell double-quotes it. */
bool has_record(const char *rule, const char *text);
