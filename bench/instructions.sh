#!/usr/bin/env bash
# The instructions that a message costs while no fault or capture is active, by callgrind: posting,
# executing and polling, with libmlx5's share and without the kernel's.
#
# The baseline is the build folder $BASELINE_BUILD; or else the last commit before faults, strict
# mode and captures of data, which is built for the purpose.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
SOURCE=$(cd "$(dirname "$0")/.." && pwd)
MESSAGES=20000
ROUNDS=1

build_baseline() {
	local commit
	commit=$(git -C "$SOURCE" log -1 --format=%H \
		--grep='^Give the data path one word that says whether it is watched$')
	mkdir "$SCRATCH/baseline"
	git -C "$SOURCE" archive "$commit" | tar -x -C "$SCRATCH/baseline"
	BASELINE_BUILD=$SCRATCH/baseline/build
	cmake -S "$SCRATCH/baseline" -B "$BASELINE_BUILD" -G Ninja -DIBWEAVE_TOOLS=OFF >/dev/null
	ninja -C "$BASELINE_BUILD" ibweave libibweave >/dev/null
}

# instructions BUILD_DIR send|write
instructions() {
	"$1/bin/ibweave" run --adapters 2 valgrind -q --tool=callgrind --toggle-collect='exchange*' \
		--callgrind-out-file="$SCRATCH/counts" verbs-message_cost "$2" "$MESSAGES" &&
		awk -v messages="$MESSAGES" '$1 == "totals:" { print $2 / messages }' "$SCRATCH/counts"
}

[[ ${BASELINE_BUILD:-} ]] || build_baseline
for operation in send write; do
	compare "a 64-byte RC $operation" instructions "instructions $BUILD $operation" \
		"before faults and captures" "instructions $BASELINE_BUILD $operation" "at most 1.03"
done
