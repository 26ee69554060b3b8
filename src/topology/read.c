#include "base/log.h"
#include "topology/topology.h"

int topology_read(struct topology **t, const char *path)
{
	log_error("%s: this build cannot read topology files", path);
	return -EOPNOTSUPP;
}
