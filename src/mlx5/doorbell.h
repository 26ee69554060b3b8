/* Doorbell records: big-endian counters in a program's own memory. */
#pragma once

#include "mem/access.h"
#include "objects/cq.h"
#include "shm/process.h"
#include "wire/ib.h"

static inline u32 doorbell_read_own(u64 address)
{
	/* Acquire: the program writes its entries before the record. */
	return be32_to_cpu((__force __be32)load_acquire((u32 *)u64_to_ptr(address)));
}

static inline int doorbell_read(struct thread_slot *thread, u32 owner, u64 address, u32 *value)
{
	__be32 record = 0;
	int err;

	if (owner == self.number) {
		*value = doorbell_read_own(address);
		return 0;
	}
	err = memory_access(thread, owner, address, &record, sizeof(record), INWARD);
	*value = be32_to_cpu(record);
	return err;
}

/*
 * A program arms a CQ by writing the second word of its record, and then the UAR, where another
 * CQ's request may replace it. So the word is kept at a value that no request has, and any other
 * value is a request.
 */
#define DOORBELL_NO_ARM_REQUEST UINT32_MAX

static inline u32 *doorbell_arm_word(u64 cq_doorbell)
{
	return (u32 *)u64_to_ptr(cq_doorbell) + 1;
}

/* For the CQ's owner: carries out the request to arm, if there is one. */
void doorbell_take_arm_request(struct thread_slot *thread, struct cq *cq);
/* The same, for a @word that the caller has taken from the record. */
void doorbell_arm(struct thread_slot *thread, struct cq *cq, u32 word);
