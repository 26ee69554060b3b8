/*
 * What a process hands down to the programs that it starts: its place, and this library.
 *
 * A real host does not depend on the environment. Launchers copy the submitter's over their ranks',
 * test runners empty it, and users replace LD_PRELOAD. So each exec mends the one that it is given.
 * One that names another fabric, or the empty name, was meant to leave, and is passed on as it is.
 *
 * These may run in the child of a vfork(), or in a signal handler: they do not use the heap.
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

/* More room than this is mapped: the caller's stack may be small. */
#define CHILD_STACK_BYTES 1024

/* Returns NULL, with errno set, on failure. */
void *child_map_room(size_t bytes);
void child_unmap_room(void *room);

/* Mends the variable @envp, and gives the result of @call; or @failure, if there is no memory. */
#define WITH_CHILD_ENVIRONMENT(envp, call, failure)                                               \
	({                                                                                        \
		size_t bytes_ = child_environment_bytes(envp);                                    \
		void *room_ =                                                                     \
			bytes_ > CHILD_STACK_BYTES ? child_map_room(bytes_) : alloca(bytes_ + 1); \
		int result_ = (failure);                                                          \
                                                                                                  \
		if (room_) {                                                                      \
			(envp) = bytes_ ? child_environment(envp, room_) : (envp);                \
			result_ = (call);                                                         \
			if (bytes_ > CHILD_STACK_BYTES)                                           \
				child_unmap_room(room_);                                          \
		}                                                                                 \
		result_;                                                                          \
	})

/*
 * For system() and popen(), which take no environment: a shell command that runs @command in a
 * mended one. Returns NULL if @command will do, or must. It allocates, and the caller frees the
 * result.
 */
char *child_shell_command(const char *command);
