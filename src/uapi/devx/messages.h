/* A file from which a program reads messages, one a call: events, or the answers to commands. */
#pragma once

#include "uapi/devx/methods.h"

/* It is the start of a larger struct, which is freed with the file. */
struct message_file {
	struct file *file;
	const struct node *adapter;
	struct list on_all, messages;
	size_t bytes;
	int short_read; /* the error of a read that has no room for the next */
};

struct queued_message {
	struct list link;
	struct queued_message **waiting; /* cleared when it has been read; or NULL */
	size_t size;
	u8 bytes[];
};

/* Gives the caller the file, in attribute @id. Returns it zeroed, of @size bytes; or NULL. */
void *messages_open(struct uverbs_call *call, const struct file_ops *ops, u16 id, size_t size);
/* The context's file that attribute @id names; or NULL, with the call refused. */
void *messages_find(struct uverbs_call *call, const struct file_ops *ops, u16 id);

/* A message is a word, and then @size bytes. NULL means -ENOMEM. */
struct queued_message *messages_add(struct message_file *to, u64 word, const void *data,
				    size_t size);

/* For the file's operations. */
long messages_read(struct file *file, struct call *call);
void messages_release(struct file *file);
