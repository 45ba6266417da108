#!/bin/sh
# Keeps after.cl as the new before.cl if it is right, faster overall, and slower on no case.
run=outputs/${1:?give the attempt a name, such as edit-1}
shift
orchestrator -cd . +sweep=compare gate=true hydra.run.dir="$run" "$@" >&2
status=$?
[ $status = 0 ] || [ $status = 3 ] || exit $status
verdict=$(jq -r '.overall[0].verdict' "$run/result.json") || exit
if [ $status = 0 ] && [ "$verdict" = faster ]; then
    cp after.cl before.cl && echo kept
else
    cp before.cl after.cl && echo discarded
fi
