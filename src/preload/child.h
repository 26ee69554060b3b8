/*
 * What a process hands down to the programs that it starts: its place, and this library.
 *
 * A real host does not depend on the environment. Launchers copy the submitter's over their ranks',
 * test runners empty it, and users replace LD_PRELOAD. So each exec mends the one that it is given.
 * One that names another fabric, or the empty name, was meant to leave, and is passed on as it is.
 *
 * These may run in the child of a vfork(), or in a signal handler: they allocate nothing.
 */
#pragma once

#include "base/util.h"

#include <alloca.h>

/* For place(), before the program can change its environment. */
void child_note_inheritance(void);

/* The room that child_environment() needs; or 0, if @envp is good as it is. */
size_t child_environment_bytes(char *const envp[]);

/* A mended copy of @envp, in @room. */
char *const *child_environment(char *const envp[], void *room);

/* @envp, or a mended copy on the caller's stack. */
#define CHILD_ENVIRONMENT(envp)                                    \
	({                                                         \
		char *const *given_ = (envp);                      \
		size_t bytes_ = child_environment_bytes(given_);   \
		void *room_ = bytes_ ? alloca(bytes_) : NULL;      \
                                                                   \
		room_ ? child_environment(given_, room_) : given_; \
	})

/*
 * For system() and popen(), which take no environment: a shell command that runs @command in a
 * mended one. Returns NULL if @command will do. It allocates, and the caller frees the result.
 */
char *child_shell_command(const char *command);
