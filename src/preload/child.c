#include "preload/child.h"

#include "base/sys.h"
#include "preload/preload.h"

#include <limits.h>
#include <paths.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PRELOAD_SEPARATORS ": "
/* Any installation's or build's will do: two copies would each serve half of the calls. */
#define LIBRARY_PREFIX "libibweave"
#define ENV_PROGRAM "/usr/bin/env"
/* Linux's limit on one argument, with its null byte. */
#define MAX_ARG_STRLEN (32 * (size_t)getpagesize())

enum variable {
	FABRIC,
	HOST,
	RUNTIME_DIR,
	MACHINE_MEMLOCK,
	PRELOAD,
	ASAN_OPTIONS,
	VARIABLES
};

static const char *const names[VARIABLES] = {
	ENV_FABRIC, ENV_HOST, ENV_RUNTIME_DIR, ENV_MACHINE_MEMLOCK, "LD_PRELOAD", "ASAN_OPTIONS",
};

/* What an environment says, and which of that must change. */
struct review {
	size_t num_entries;
	const char *given[VARIABLES]; /* or NULL */
	bool is_wrong[VARIABLES];
	bool drops_library; /* the inherited one, which is out of reach */
};

/* As this process started with them. Programs overwrite the originals to change their titles. */
static struct {
	char machine_memlock[24];
	char runtime_dir[FABRIC_PATH_BYTES];
	char library[PATH_MAX];
} inherited;

struct mapped_room {
	size_t size;
	pid_t user; /* a thread id */
	char *room[];
};

/*
 * Each thread's latest. An exec that succeeds after vfork() leaves its room in the parent, where
 * the thread's next room or its exit frees it.
 */
static pthread_key_t latest_room;
static bool has_latest_room;

static void unmap_room(void *mapped)
{
	sys_call(munmap, mapped, ((struct mapped_room *)mapped)->size);
}

void *child_map_room(size_t bytes)
{
	struct mapped_room *left = has_latest_room ? pthread_getspecific(latest_room) : NULL;
	size_t size = sizeof(*left) + bytes;
	struct mapped_room *mapped =
		sys_mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (!mapped) {
		errno = ENOMEM;
		return NULL;
	}
	mapped->size = size;
	mapped->user = sys_call(gettid);
	if (has_latest_room)
		pthread_setspecific(latest_room, mapped);
	/* One of this very thread's is in use by the call that a signal has interrupted. */
	if (left && left->user != mapped->user)
		unmap_room(left);
	return mapped->room;
}

void child_unmap_room(void *room)
{
	if (has_latest_room)
		pthread_setspecific(latest_room, NULL);
	unmap_room((char *)room - offsetof(struct mapped_room, room));
}

/* VARIABLES if it is none of them. */
static enum variable variable_of(const char *entry)
{
	for (enum variable v = 0; v < VARIABLES; v++)
		if (*entry == *names[v] && !strncmp(entry, names[v], strlen(names[v])) &&
		    entry[strlen(names[v])] == '=')
			return v;
	return VARIABLES;
}

/* Moves @at to the next library of a list, and returns its length; or 0 at the end. */
static size_t next_library(const char **at)
{
	*at += strspn(*at, PRELOAD_SEPARATORS);
	return strcspn(*at, PRELOAD_SEPARATORS);
}

static bool is_ours(const char *library, size_t length)
{
	const char *slash = memrchr(library, '/', length);

	return !strncmp(slash ? slash + 1 : library, LIBRARY_PREFIX, strlen(LIBRARY_PREFIX));
}

/* Our entry in a list, and its length; or NULL. */
static const char *find_ours(const char *list, size_t *length)
{
	for (const char *at = list ?: ""; (*length = next_library(&at)); at += *length)
		if (is_ours(at, *length))
			return at;
	return NULL;
}

void child_note_inheritance(void)
{
	const char *memlock = getenv(ENV_MACHINE_MEMLOCK) ?: "";
	size_t length;
	const char *library = find_ours(getenv(names[PRELOAD]), &length);

	if (library && length < sizeof(inherited.library))
		memcpy(inherited.library, library, length);
	if (strlen(memlock) < sizeof(inherited.machine_memlock))
		stpcpy(inherited.machine_memlock, memlock);
	if (getenv(ENV_RUNTIME_DIR))
		runtime_path(inherited.runtime_dir);
	/* So early a key is among those whose values glibc stores without allocating. */
	has_latest_room = !pthread_key_create(&latest_room, unmap_room);
}

static bool is_inherited(const char *library, size_t length)
{
	return length == strlen(inherited.library) && !memcmp(library, inherited.library, length);
}

/* The loader searches for a bare name, and expands $LIB, so nothing can be said of those. */
static bool inherited_is_out_of_reach(void)
{
	int err;

	if (!strchr(inherited.library, '/') || strchr(inherited.library, '$'))
		return false;
	err = sys_call(faccessat, AT_FDCWD, inherited.library, R_OK);
	return err == -ENOENT || err == -ENOTDIR || err == -EACCES;
}

/*
 * Ours stands for the kernel, so it comes last, next to libc: rsocket's library must see a socket
 * call first, and a sanitizer's runtime insists on it. After a change of user or of root it may be
 * out of reach, and the loader would complain of that in every program.
 */
static bool preload_is_wrong(struct review *review)
{
	size_t length;
	const char *ours = find_ours(review->given[PRELOAD], &length);

	if (!ours)
		return !sys_call(faccessat, AT_FDCWD, inherited.library, R_OK);
	review->drops_library = is_inherited(ours, length) && inherited_is_out_of_reach();
	if (review->drops_library)
		return true;
	for (const char *at = ours; (length = next_library(&at)); at += length)
		if (!is_ours(at, length))
			return true;
	return false;
}

/* Returns whether anything must change. */
static bool review_environment(struct review *review, char *const envp[])
{
	const char **given = review->given;
	bool *is_wrong = review->is_wrong;

	*review = (struct review){};
	if (!place())
		return false;
	for (; envp && envp[review->num_entries]; review->num_entries++) {
		const char *entry = envp[review->num_entries];
		enum variable v = variable_of(entry);

		/* Of two with one name, the loader takes the last, and getenv() the first. */
		if (v != VARIABLES && (!given[v] || v == PRELOAD))
			given[v] = entry + strlen(names[v]) + 1;
	}
	if (given[FABRIC] && strcmp(given[FABRIC], place()->fabric) != 0)
		return false;

	is_wrong[FABRIC] = !given[FABRIC];
	is_wrong[HOST] = !given[HOST] || strcmp(given[HOST], place()->host) != 0;
	is_wrong[RUNTIME_DIR] = !given[RUNTIME_DIR] && *inherited.runtime_dir;
	is_wrong[MACHINE_MEMLOCK] = !given[MACHINE_MEMLOCK] && *inherited.machine_memlock;
	is_wrong[PRELOAD] = preload_is_wrong(review);
	is_wrong[ASAN_OPTIONS] = !strstr(given[ASAN_OPTIONS] ?: "", ASAN_LINK_ORDER);
	return memchr(is_wrong, true, VARIABLES);
}

/* Appends the given libraries that are ours, or those that are not, each with a colon after it. */
static char *put_libraries(char *to, const struct review *review, bool ours)
{
	size_t length;

	for (const char *at = review->given[PRELOAD] ?: ""; (length = next_library(&at));
	     at += length)
		if (is_ours(at, length) == ours &&
		    !(review->drops_library && is_inherited(at, length)))
			to = stpcpy(mempcpy(to, at, length), ":");
	return to;
}

static char *put_preload(char *start, const struct review *review)
{
	char *others_end = put_libraries(start, review, false);
	char *end = put_libraries(others_end, review, true);

	if (end == others_end && !review->drops_library)
		return stpcpy(end, inherited.library);
	return end == start ? end : end - 1;
}

/* All of a mended value but what it keeps of the given one. */
static const char *addition(enum variable v)
{
	const char *const additions[VARIABLES] = {
		place()->fabric,	   place()->host,     inherited.runtime_dir,
		inherited.machine_memlock, inherited.library, (ASAN_LINK_ORDER "=0"),
	};

	return additions[v];
}

/* Writes NAME=VALUE, and returns what follows its null byte. */
static char *put_entry(char *to, enum variable v, const struct review *review)
{
	const char *given = review->given[v];

	to = stpcpy(stpcpy(to, names[v]), "=");
	to = v == PRELOAD ? put_preload(to, review) : stpcpy(to, addition(v));
	if (v == ASAN_OPTIONS && given)
		to = stpcpy(stpcpy(to, ":"), given);
	*to = '\0';
	return to + 1;
}

static size_t pointer_bytes(const struct review *review)
{
	return (review->num_entries + VARIABLES + 1) * sizeof(char *);
}

size_t child_environment_bytes(char *const envp[])
{
	struct review review;
	size_t bytes;

	if (!review_environment(&review, envp))
		return 0;
	bytes = pointer_bytes(&review);
	for (enum variable v = 0; v < VARIABLES; v++)
		bytes += strlen(names[v]) + strlen(addition(v)) + strlen(review.given[v] ?: "") +
			 sizeof("=:");
	return bytes;
}

char *const *child_environment(char *const envp[], void *room)
{
	struct review review;
	char **next = room, *text;

	review_environment(&review, envp);
	text = (char *)room + pointer_bytes(&review);
	for (size_t i = 0; i < review.num_entries; i++) {
		enum variable v = variable_of(envp[i]);

		if (v == VARIABLES || !review.is_wrong[v])
			*next++ = envp[i];
	}
	for (enum variable v = 0; v < VARIABLES; v++) {
		if (review.is_wrong[v]) {
			*next++ = text;
			text = put_entry(text, v, &review);
		}
	}
	*next = NULL;
	return room;
}

static void put_quoted(FILE *to, const char *word)
{
	fputs(" '", to);
	for (; *word; word++) {
		if (*word == '\'')
			fputs("'\\'", to);
		fputc(*word, to);
	}
	fputc('\'', to);
}

static int put_variables(FILE *to, char *const envp[])
{
	for (; *envp; envp++)
		if (variable_of(*envp) != VARIABLES)
			put_quoted(to, *envp);
	return 0;
}

/*
 * Changing `environ` for the call would race with other threads. So libc's shell starts wherever
 * the environment says, leaves the fabric, and comes back in the right place through env(1).
 */
char *child_shell_command(const char *command)
{
	char *const *envp = environ;
	char *line = NULL;
	FILE *stream;
	size_t size;
	int err;

	if (!command || !child_environment_bytes(envp) ||
	    sys_call(faccessat, AT_FDCWD, ENV_PROGRAM, X_OK))
		return NULL;
	stream = open_memstream(&line, &size);
	if (!stream)
		return NULL;
	fputs("export " ENV_FABRIC "=; exec " ENV_PROGRAM, stream);
	err = WITH_CHILD_ENVIRONMENT(envp, put_variables(stream, envp), -ENOMEM);
	fputs(" " _PATH_BSHELL " -c", stream);
	put_quoted(stream, command);
	fputs(" sh", stream);
	if (fclose(stream) || err || size >= MAX_ARG_STRLEN) {
		free(line);
		return NULL;
	}
	return line;
}
