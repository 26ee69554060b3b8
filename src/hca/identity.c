#include "hca/identity.h"

#include <stdio.h>

static const struct identity models[] = {
	{ 0x1017, { 16, 35, 4030 }, 3, "MT_0000000010" }, /* ConnectX-5 */
	{ 0x1013, { 12, 28, 2006 }, 3, "MT_2180110032" }, /* ConnectX-4 */
	{ 0x1019, { 16, 35, 4030 }, 4, "MT_0000000009" }, /* ConnectX-5 Ex */
	{ 0x101b, { 20, 39, 1002 }, 4, "MT_0000000223" }, /* ConnectX-6 */
	{ 0x1021, { 28, 39, 1002 }, 5, "MT_0000000838" }, /* ConnectX-7 */
};

const struct identity *adapter_identity(const struct node *adapter)
{
	for (size_t i = 0; i < ARRAY_SIZE(models); i++)
		if (models[i].device_id == adapter->device_id)
			return &models[i];
	return &models[0];
}

struct name adapter_firmware(const struct node *adapter)
{
	const u16 *version = adapter_identity(adapter)->firmware;
	struct name name;

	snprintf(name.text, sizeof(name.text), "%u.%u.%04u", version[0], version[1], version[2]);
	return name;
}
