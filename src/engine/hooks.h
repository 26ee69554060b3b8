/*
 * Hooks in libibverbs' tables of functions.
 *
 * A doorbell is a store to memory, with no call to catch. The watcher would find it, but late. So
 * the functions that ring one are wrapped, through the public pointers of the program's own
 * objects, and the thread that posts a request carries it out. No ibv_* symbol is interposed.
 */
#pragma once

#include "engine/queue.h"

/* @object is the command's user handle. Nothing is hooked unless that is libibverbs' object. */
void hooks_install(struct queue *queue, u64 object);

/* Puts @hook in a slot of a function table, and what was there in @saved. */
#define HOOK(slot, saved, hook)                       \
	do {                                          \
		if ((slot) && (slot) != (hook)) {     \
			(saved) = (slot);             \
			store_release(&(slot), hook); \
		}                                     \
	} while (0)
