/* Intrusive, circular, doubly linked lists, for memory that one process owns. */
#pragma once

#include "base/util.h"

struct list {
	struct list *next, *prev;
};

#define LIST(name) struct list name = { &(name), &(name) }

static inline void list_init(struct list *head)
{
	head->next = head->prev = head;
}

static inline bool list_empty(const struct list *head)
{
	return head->next == head;
}

static inline void list_add_tail(struct list *head, struct list *entry)
{
	entry->prev = head->prev;
	entry->next = head;
	head->prev->next = entry;
	head->prev = entry;
}

/* Leaves @entry as an empty list, so deleting twice is harmless. */
static inline void list_del(struct list *entry)
{
	entry->prev->next = entry->next;
	entry->next->prev = entry->prev;
	list_init(entry);
}

#define list_first(head, type, member) \
	(list_empty(head) ? NULL : container_of((head)->next, type, member))

/* NOLINTBEGIN(bugprone-macro-parentheses): @type and @it make a declaration. */
#define list_for_each(type, it, head, member)                                            \
	for (type *it = container_of((head)->next, type, member); &it->member != (head); \
	     it = container_of(it->member.next, type, member))

/* The body may delete @it, and no other entry. */
#define list_for_each_safe(type, it, head, member)                                               \
	for (type *it = container_of((head)->next, type, member), *it##_next;                    \
	     &it->member != (head) && (it##_next = container_of(it->member.next, type, member)); \
	     it = it##_next)
/* NOLINTEND(bugprone-macro-parentheses) */
