/* The agents that every node has in its firmware. They see a request before any mad_agent does. */
#pragma once

#include "base/registry.h"
#include "mad/mad.h"

enum mad_verdict {
	MAD_PASS, /* not the firmware's business */
	MAD_DROP,
	MAD_ANSWER
};

struct mad_firmware {
	u8 mgmt_class;
	/*
	 * Takes a Get or a Set that came into the node by @entry. To answer, it turns the data and
	 * the status of @response, which starts as a copy of the request, into the GetResp's.
	 */
	enum mad_verdict (*process)(const struct mad_message *request, struct port *entry,
				    union mad *response);
};

#define MAD_FIRMWARE(name, mgmt_class, function)                                  \
	static const struct mad_firmware name##_entry = { mgmt_class, function }; \
	REGISTER(mad_firmware, name##_entry)
