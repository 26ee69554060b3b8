/* Running `ibweave` on the test's own fabric. */
#pragma once

void run_command(const char *command);
/* The number that a command prints. */
long command_number(const char *command);
/* A number in `ibweave status --json`, such as "pid". */
long fabric_status(const char *field);
