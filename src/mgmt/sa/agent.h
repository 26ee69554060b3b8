/* The built-in manager on the wire: the SM's and the SA's MAD agents at each of its homes. */
#pragma once

#include "mad/mad.h"
#include "wire/sa.h"

void sm_encode_info(const struct port *home, u8 data[UMAD_LEN_SMP_DATA]);

/* Sends a SubnAdmReport, again if it is not answered. */
void sm_send_report(const struct port *home, const struct mad_address *to,
		    const struct sa_notice *notice);
