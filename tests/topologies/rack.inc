Switch	4 "tor"
[1]	"node"[1]
@[4]	"uplink"

Hca	1 "node"
[1]	"tor"[1]
