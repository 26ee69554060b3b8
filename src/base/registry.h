/*
 * Tables that the linker assembles.
 *
 * A subcommand, a device file or an observer is declared in the file that implements it, and
 * whoever dispatches walks the table. This also lets a lower folder call a higher one that it
 * cannot name. The order within a table is unspecified.
 */
#pragma once

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments make declarations. */
#define REGISTER(table, object)                                \
	static const void *const registered_##table##_##object \
		__attribute__((used, section("table_" #table))) = &object

/* Once in each file that walks @table. A table that nobody joins is empty. */
#define DECLARE_TABLE(table)                                 \
	extern const void *const __start_table_##table[]     \
		__attribute__((weak, visibility("hidden"))); \
	extern const void *const __stop_table_##table[] __attribute__((weak, visibility("hidden")))

#define for_each_registered(type, it, table)                                               \
	for (const type *const *it##_at = (const type *const *)__start_table_##table, *it; \
	     it##_at != (const type *const *)__stop_table_##table && (it = *it##_at); it##_at++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A part of the daemon that has work to do before the fabric is usable. */
struct startup {
	enum startup_stage {
		STARTUP_CORE, /* the topology is installed; links are still down */
		STARTUP_AGENTS,
		STARTUP_SCRIPT, /* the topology file's own commands */
		STARTUP_SUBNET, /* links are trained, and wait in INIT for a subnet manager */
		STARTUP_LATE,
		STARTUP_STAGES
	} stage;
	int (*start)(void);
};

#define AT_STARTUP(when, function)                                         \
	static const struct startup function##_entry = { when, function }; \
	REGISTER(startup, function##_entry)
