#!/usr/bin/env bash
# The instructions that a message costs while no fault or capture is active, by callgrind: posting,
# executing and polling, with libmlx5's share and without the kernel's.
#
# The baseline is this tree, built so that it never looks for either.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
SOURCE=$(cd "$(dirname "$0")/.." && pwd)
MESSAGES=20000
ROUNDS=1

# instructions BUILD_DIR send|write
instructions() {
	"$1/bin/ibweave" run --adapters 2 valgrind -q --tool=callgrind --toggle-collect='exchange*' \
		--callgrind-out-file="$SCRATCH/counts" verbs-message_cost "$2" "$MESSAGES" &&
		awk -v messages="$MESSAGES" '$1 == "totals:" { print $2 / messages }' "$SCRATCH/counts"
}

cmake -S "$SOURCE" -B "$SCRATCH/baseline" -G Ninja -DIBWEAVE_TOOLS=OFF -DBUILD_TESTING=OFF \
	-DCMAKE_C_FLAGS=-DWATCHABLE=0 >/dev/null
ninja -C "$SCRATCH/baseline" ibweave libibweave >/dev/null
for operation in send write; do
	compare "a 64-byte RC $operation" instructions "instructions $BUILD $operation" \
		"without faults and captures" "instructions $SCRATCH/baseline $operation" "at most 1.03"
done
